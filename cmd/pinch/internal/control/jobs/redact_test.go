package jobs

import (
	"strings"
	"testing"

	"pinch/internal/lang/value"
	"pinch/internal/salt/cliarg"
)

func TestPasswordsThatNoKeywordNames(t *testing.T) {
	for line, want := range map[string]string{
		"mysql.user_create me localhost s3cret": "['me', 'localhost', '**********']",
		"grains.setval db_password s3cret":      "['db_password', '**********']",
		"grains.setval role web":                "['role', 'web']",
		"cmd.run chpasswd stdin=me:s3cret":      "['chpasswd', {'stdin': '**********', '__kwarg__': True}]",
		"cmd.run sort stdin=text":               "['sort', {'stdin': 'text', '__kwarg__': True}]",
	} {
		words := strings.Fields(line)
		if got := value.Repr(redact(words[0], cliarg.Parse(words[1:], nil)).list); got != want {
			t.Errorf("%s is stored as %s", line, got)
		}
	}
}
