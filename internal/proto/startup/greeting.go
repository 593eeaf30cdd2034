package startup

import "strings"

// The words of a Greeting, beside Shell and Ready.
const (
	Terminal  = "terminal" // The shell's input is a terminal.
	NoInput   = "noinput"  // What the controller wrote has not reached the shell.
	NoNull    = "nonull"   // There is no /dev/null, and none can be made.
	MadeNull  = "madenull" // There was no /dev/null, and now there is.
	PlainNull = "filenull" // /dev/null is an ordinary file.
	Lacks     = "lacks"    // The text is a program that an upload needs, and that is not there.
)

// greetingScript needs nothing but a shell. Without /dev/null no other script of ours works, nor can the executor start a program.
// Where there is no id, the owner of "/" counts as root. A chroot has the controller's environment, whose paths it may lack.
const greetingScript = `say() { printf "%s\n" "<$PINCH_SESSION:$*"; }; say shell;
[ -t 0 ] && { say terminal; exit 1; };
read -r pinch_line; [ "$pinch_line" = "$PINCH_SESSION" ] || { say noinput; exit 1; };
if [ -f /dev/null ]; then say filenull; elif [ ! -e /dev/null ]; then
{ [ -d /dev ] || mkdir -m 755 /dev; } && mknod -m 666 /dev/null c 1 3 && { (: >/dev/null) || ! rm -f /dev/null; } && say madenull || { say nonull; exit 1; }; fi;
for pinch_line in uname mkdir ls chmod head cat rm; do command -v $pinch_line >/dev/null || say lacks $pinch_line; done;
[ -d "${TMPDIR-/}" ] || unset TMPDIR; [ -x "${SHELL-/bin/sh}" ] || SHELL=/bin/sh;
[ -d "${HOME-/}" ] || { HOME=/root; [ -O $HOME ] || HOME=/; };
pinch_line=$(id -u 2>/dev/null) || { [ -O / ] && pinch_line=0; };
if [ "$pinch_line" = 0 ]; then say ready $$ root; else say ready $$ $(id -un 2>/dev/null) $pinch_line; fi;
IFS= read -r pinch_line || exit; exec /bin/sh -c "$(printf %b "$pinch_line")"`

// Greeting is the script of each session behind a command, where no server tells who we are or that a session has begun.
// It reads a line with the nonce, announces Ready with its process ID and its user, and runs the next line, which SessionLine makes.
// It starts with a command that does nothing, which is all that `sh -c` gets from a program that joins its arguments, as ssh does.
func Greeting(nonce string) string {
	return ":; export PINCH_SESSION=" + nonce + "; " + strings.ReplaceAll(greetingScript, "\n", " ")
}

// SessionLine hands a shell command to a Greeting.
func SessionLine(command string) string { return inOctal(command) + "\n" }

// InSession runs argv so that EndSession finds it, where sudo has dropped the Greeting's mark.
func InSession(nonce string, argv []string) []string {
	return script(`export PINCH_SESSION="$1"; shift; exec "$@"`, append([]string{nonce}, argv...)...)
}

// EndSession is a shell command that ends the processes of another session, which it knows by their environment.
func EndSession(nonce string) string {
	return `p=; for f in $(grep -ls PINCH_SESSION=` + nonce + ` /proc/[0-9]*/environ); do f=${f#/proc/}; p="$p ${f%/*}"; done; kill $p`
}
