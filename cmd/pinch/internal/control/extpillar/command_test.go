package extpillar

import (
	"encoding/hex"
	"os"
	"strconv"
	"testing"
	"time"

	"pinch/internal/lang/value"
)

const printArguments = `
printf '{"count": %d, "word": "' $#
printf %s "$1" | od -An -tx1 | tr -d ' \n'
echo '"}'`

func TestAnIDStaysOneWord(t *testing.T) {
	f := newFixture(t, "args", printArguments)
	for _, id := range []string{"web1", "a b", "x;touch f", "$(touch f)", "`touch f`", "*", `it's "x" \`, "a\nb", "%s"} {
		for _, source := range []string{"cmd_json", "cmd_yaml"} {
			for _, word := range []string{`=%s`, `"=%s"`, `'=%s'`, `\=''%s""`} {
				want := value.Repr(value.DictOf("count", 1, "word", hex.EncodeToString([]byte("="+id))))
				wantPrefix(t, source+" "+word+" "+id, f.read(source, id, value.ArgsOf("sh args "+word)), want)
			}
		}
	}
	if _, err := os.Stat(f.path("f")); err == nil {
		t.Error("an ID was run")
	}
}

func TestAnIDThatCannotBeMadeSafeIsRefused(t *testing.T) {
	f := newFixture(t)
	for _, c := range []struct{ id, line string }{
		{"../x", "cat hosts/%s"}, {"a/b", "cat hosts/%s"}, {"..", "cat %s/x"}, {"-rf", "lookup %s"},
		{"x;touch f", "sh -c 'echo %s'"}, {`x","admin":"1`, `echo '{"id":"%s"}'`},
		{"a b", `echo "$(lookup %s)"`}, {"a\nb", "lookup # %s"}, {"a b", `lookup \%s`},
	} {
		wantPrefix(t, c.line, f.read("cmd_yaml", c.id, value.ArgsOf(c.line)), "error: the host's ID "+strconv.Quote(c.id)+" is refused")
	}
	wantPrefix(t, "a plain ID", f.read("cmd_yaml", "web-1.a", value.ArgsOf("sh -c 'echo id: %s'")), "{'id': 'web-1.a'}")
	wantPrefix(t, "an unused ID", f.read("cmd_yaml", "a/b", value.ArgsOf("echo a: 1")), "{'a': 1}")
}

func TestOnlyCmdSafeGivesCmdJSONAShell(t *testing.T) {
	f := newFixture(t)
	line := value.ArgsOf(`echo '{"a":' '"'$LC_CTYPE'"}'`)
	wantPrefix(t, "by default", f.read("cmd_json", "web", line), "{'a': '$LC_CTYPE'}")
	f.opts.Set("cmd_safe", false)
	wantPrefix(t, "cmd_safe: False", f.read("cmd_json", "web", line), "{'a': 'C'}")
}

func TestACommandThatGivesNoMappingFailsWithoutQuotingIt(t *testing.T) {
	f := newFixture(t)
	for _, c := range []struct{ source, line, want string }{
		{"cmd_yaml", "echo {}; echo noise >&2", "{}"},
		{"cmd_yaml", "TOKEN=secret echo a: secret; echo why >&2; exit 3", "error: echo: exit status 3: why"},
		{"cmd_yaml", "true", "error: true: it printed nothing; for no data, print {}"},
		{"cmd_yaml", "echo secret", "error: echo: it must print a mapping, not str"},
		{"cmd_yaml", "echo secret: 1; echo secret: 2", "error: echo: line 2 of what it printed is not valid YAML"},
		{"cmd_json", "echo secret", "error: echo: line 1 of what it printed is not valid JSON"},
		{"cmd_json", "echo null", "error: echo: it must print a mapping, not NoneType"},
		{"cmd_json", "./absent", "error: ./absent: fork/exec ./absent: no such file or directory"},
		{"cmd_json", "echo 'a", "error: the command cannot be split into words: no closing quotation"},
		{"cmd_json", " ", "error: the command is empty"},
	} {
		if got := f.read(c.source, "web", value.ArgsOf(c.line)); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.line, got, c.want)
		}
	}
	f.job.Timeout = 20 * time.Millisecond
	wantPrefix(t, "sleep", f.read("cmd_json", "web", value.ArgsOf("sleep 60")), "error: sleep: timed out after 20ms (ext_pillar_timeout)")
}
