package umask

import (
	"os"
	"testing"
)

func TestReadsWhatWasSet(t *testing.T) {
	defer Set(Set(0o022))
	for _, mask := range []int{0o027, 0, 0o777} {
		Set(mask)
		for source, got := range map[string]int{"Get": Get(), "/proc": read("/proc/self/status"), "the shell": read(os.DevNull)} {
			if got != mask {
				t.Errorf("%s gives %04o, not %04o", source, got, mask)
			}
		}
	}
}
