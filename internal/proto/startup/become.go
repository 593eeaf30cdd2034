package startup

import (
	"fmt"
	"strings"
)

// suCallerVariable names the login user under su, which sets nothing like SUDO_UID.
const suCallerVariable = "PINCH_SU_USER"

// beforeSuScript has su speak English, and marks on both outputs where its prompt may come: BusyBox's is on standard output.
// Without a terminal, some builds of BusyBox refuse the right password, so that is not tried where a terminal can be had.
const beforeSuScript = `printf "%s\n" "<$1:su" >&2; printf "%s\n" "<$1:su";
[ "$2" ] && [ ! -t 0 ] && case $(su --help 2>&1 </dev/null) in *BusyBox*) echo "su: must be run from a terminal" >&2; exit 1;; esac; shift 2;
export PINCH_LC_ALL="${LC_ALL-}" LC_ALL=C; exec su "$@"`

// afterSuScript marks on both outputs that no prompt can follow. Unless it made a login, su has left
// the caller's environment, whose PATH lacks the programs of root.
const afterSuScript = `printf "%s\n" "<$1:became" >&2; printf "%s\n" "<$1:became"; export ` + suCallerVariable + `="$2";
if [ "${PINCH_LC_ALL+set}" ]; then LC_ALL=$PINCH_LC_ALL; [ "$LC_ALL" ] || unset LC_ALL; unset PINCH_LC_ALL; fi;
[ "$4" ] || export USER="$3" LOGNAME="$3" PATH="/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:$PATH";
shift 4; exec "$@"`

// SuOptions say who becomes whom, and how.
type SuOptions struct {
	Caller, User string
	Login        bool
	// MayHaveTerminal says that the session can be tried again with one.
	MayHaveTerminal bool
}

// RunSu runs argv through su. Its prompt can only come between the announcements Su and Became.
func RunSu(nonce string, o SuOptions, argv []string) []string {
	// With a shell of our choice, root can also become a user whose own is nologin.
	options := []string{"-s", "/bin/sh"}
	if o.Login {
		options = []string{"-l"}
	}
	inner := script(afterSuScript, append([]string{nonce, o.Caller, o.User, flag(o.Login)}, argv...)...)
	args := append([]string{nonce, flag(o.MayHaveTerminal && o.Caller != "root")}, options...)
	return script(beforeSuScript, append(args, "-c", CommandLine(inner), o.User)...)
}

// flag spells a condition for a script's `[ "$1" ]`.
func flag(set bool) string {
	if set {
		return "yes"
	}
	return ""
}

// SudoLogin is Sudo through the user's login shell. sudo -i quotes its arguments for that
// shell, but leaves "$" open and may drop empty ones, so argv goes as one word that has neither.
func SudoLogin(nonce, user string, password bool, argv []string) []string {
	unpack := "eval \"`printf %b '" + inOctal(CommandLine(argv)) + "'`\""
	sudo := Sudo(nonce, user, password, []string{"/bin/sh", "-c", unpack})
	return append([]string{sudo[0], "-i"}, sudo[1:]...)
}

// inOctal spells text for printf's %b, as one line of ASCII in which no shell finds a quote or an expansion.
func inOctal(text string) string {
	var out strings.Builder
	for _, c := range []byte(text) {
		if c < ' ' || c > '~' || strings.IndexByte("$`\"'\\!", c) >= 0 {
			fmt.Fprintf(&out, `\0%03o`, c)
		} else {
			out.WriteByte(c)
		}
	}
	return out.String()
}

// InHome runs argv, whose first word is a path within the home of the user that runs it.
func InHome(argv []string) []string {
	return script(`p=${HOME%/}/$1; shift; exec "$p" "$@"`, argv...)
}
