package startup

import (
	"strconv"
	"strings"
)

// The scripts below are POSIX sh. They are sent as one line, because csh cannot
// quote a line break, so every statement ends in a semicolon. All data reaches
// them as arguments.

// prelude defines enter, which pins a folder by changing into it and tests it
// with built-ins alone. sh cannot read a mode without starting a process, so
// the sticky bit stands for "closed to others": it is set only after the full
// check, and while it is set nobody else can replace a file of ours.
const prelude = `n=$1 o=$PWD; shift; unset CDPATH;
say() { printf "%s\n" "<$n:$*"; };
abs() { case $1 in /*) d=$1;; "~/"*) d=${HOME%/}/${1#??};; *) d=$o/$1;; esac; };
enter() { [ ! -h "$d" ] && [ -O "$d" ] && cd -P "$d/bin" 2>/dev/null && [ -O . ] && [ -k . ] && [ -w . ]; };
say shell;
`

// findScript starts no process when the executor is there. Otherwise it prepares
// the first usable folder and reports it.
const findScript = prelude + `x=$1 a=$2; shift 2;
for c do abs "$c"; enter || continue; for f in $x; do
if [ -s $f ] && [ -x $f ] && [ -O $f ] && [ ! -h $f ]; then say found; exec ./$f $a "dir=$d" "cwd=$o"; fi;
done; done;
if command -v uname >/dev/null; then say system $(uname -sm);
else read s </proc/sys/kernel/ostype; read m </proc/sys/kernel/arch; say system $s $m; fi;
command -v gzip >/dev/null && say gzip;
for c do abs "$c";
command -v mkdir >/dev/null || { [ ! -h "$d" ] && { [ -O "$d" ] || [ ! -e "$d" ]; } && [ -w "${d%/*}/" ] && { say bare; say folder "$d"; exit; };
say skip "$d:" is not ours to write; continue; };
[ -e "$d" ] || [ -h "$d" ] || e=$(mkdir -p -m 700 "$d" 2>&1) || [ -d "$d" ] || { say skip "$d:" cannot be made: ${e##*:}; continue; };
[ ! -h "$d" ] || { say skip "$d:" is a symbolic link; continue; };
[ -O "$d" ] || { say skip "$d:" belongs to another user; continue; };
cd -P "$d" 2>/dev/null && [ -O . ] || { say skip "$d:" is not a folder; continue; };
case $(ls -ld .) in d???--[-S]--[-T]*) ;; d????-??-*) [ -z "$(ls -A)" ] && chmod 700 .;; *) false;; esac ||
{ say skip "$d:" is open to other users, and needs mode 700; continue; };
t=bin/probe-$n.tmp;
e=$( { mkdir -p -m 700 bin && [ ! -h bin ] && [ -O bin ] && chmod 1700 bin && echo "#!/bin/sh" >$t && chmod 700 $t; } 2>&1) ||
{ say skip "$d:" cannot be written: ${e##*:}; continue; };
[ "$a" = store ] && find bin -name "*.tmp" -mmin +5 -exec rm -f {} + 2>/dev/null;
if [ "$a" = store ] || ./$t 2>/dev/null; then rm -f $t; [ -e bin/flown ] && say flown; say folder "$d"; exit; fi;
rm -f $t bin/pinch-executor-*; rmdir bin "$d" 2>/dev/null; say skip "$d:" runs no programs, as under a noexec mount;
done`

// receive writes an upload to $t: from the file $s, which came by SFTP, or else
// $c bytes from standard input. The controller sends nothing after those until
// the next announcement, so a head that reads ahead loses nothing. Megabytes may
// be queued on a slow link, so only this end can tell that they still arrive.
// A staged file whose first $h bytes unpack by themselves is unpacked on two cores.
const receive = `d=$1 t=$2 s=$3 c=$4 u=$5 h=$6; shift 6;
enter || { echo "$d is no longer a private folder" >&2; exit 1; };
if [ "$s" = "$d/bin/$t" ]; then :;
elif [ -n "$s" ] && [ $h != 0 ] && command -v tail >/dev/null; then k=${t%.tmp}-rest.tmp;
tail -c +$((h+1)) <"$s" | $u >$k & p=$!; head -c $h <"$s" | $u >$t; r=$?; wait $p || r=1; rm -f "$s";
[ $r = 0 ] && cat $k >>$t && chmod 700 $t; r=$?; rm -f $k; [ $r = 0 ];
elif [ -n "$s" ]; then $u <"$s" >$t && chmod 700 $t; r=$?; rm -f "$s"; [ $r = 0 ];
else [ -t 0 ] && stty raw -echo;
while sleep 1 >/dev/null && [ -e $t ]; do say progress $(wc -c <$t); done 2>/dev/null & p=$!;
say send; head -c $c | $u >$t && chmod 700 $t; r=$?; { kill -9 $p; wait $p; } 2>/dev/null; [ $r = 0 ];
fi || { rm -f $t; exit 1; };
`

const installScript = prelude + receive + `say found; exec ./$t "$@" "dir=$d" "cwd=$o"`

const preFlightScript = prelude + receive + `k=$1; shift; cd "$o"; say ready;
/bin/sh "$d/bin/$t" "$@" </dev/null; r=$?; rm -f "$d/bin/$t";
if [ $k = wipe ]; then rmdir "$d/bin" "$d" 2>/dev/null; elif [ $r = 0 ]; then : >"$d/bin/flown"; fi; exit $r`

// rawScript marks on both outputs where the command's own begin.
const rawScript = `printf "%s\n" "<$1:shell" >&2; printf "%s\n" "<$1:ready"; c=$(printf %b "$2"); set --; eval "$c"`

func script(text string, args ...string) []string {
	return append([]string{"/bin/sh", "-c", strings.ReplaceAll(text, "\n", " "), "pinch"}, args...)
}

// Find starts whichever of the named executors is in one of the folders. With
// none there it announces System, Gzip and Folder, or why each folder failed.
func Find(s Settings, names []string) []string {
	return script(findScript, append([]string{s.Nonce, strings.Join(names, " "), strings.Join(s.words(), " ")}, s.Folders...)...)
}

// Store is Find for a folder that only has to hold files, not run them. No
// executor looks after such a folder, so it also removes abandoned uploads.
func Store(nonce string, folders []string) []string {
	return script(findScript, append([]string{nonce, "", "store"}, folders...)...)
}

// Upload says how a file reaches a folder that Find or Store announced.
type Upload struct {
	Folder string
	// Staged is where SFTP put the file. When empty, Size bytes follow the Send announcement.
	Staged  string
	Size    int64
	Gzipped bool
	// FirstMember is the size of the first of two gzip members, or 0.
	FirstMember int64
}

func (u Upload) args(nonce, temp string) []string {
	unpack := "cat"
	if u.Gzipped {
		unpack = "gzip -dc"
	}
	return []string{nonce, u.Folder, temp, u.Staged, strconv.FormatInt(u.Size, 10), unpack, strconv.FormatInt(u.FirstMember, 10)}
}

// Install receives an executor and starts it. The executor checks its hash
// before it renames itself to name. extraFile is a staged bundle, or empty.
func Install(s Settings, u Upload, name, extraFile string) []string {
	args := append(u.args(s.Nonce, TempProgramName(s.Nonce)), s.words()...)
	args = append(args, "install="+name)
	if extraFile != "" {
		args = append(args, "extra-file="+extraFile)
	}
	return script(installScript, args...)
}

// Preinstalled starts an executor that an administrator put on the target. No
// shell stands between sudo and it, so a sudoers rule can name it.
func Preinstalled(s Settings, program string) []string {
	argv := append([]string{program}, s.words()...)
	for _, folder := range s.Folders {
		argv = append(argv, "dir="+folder)
	}
	return argv
}

// PreFlight receives a script, announces Ready and runs it with args. Success
// is remembered in the folder, unless that is to be wiped.
func PreFlight(nonce string, u Upload, wipe bool, args []string) []string {
	keep := "keep"
	if wipe {
		keep = "wipe"
	}
	return script(preFlightScript, append(append(u.args(nonce, PreFlightName(nonce)), keep), args...)...)
}

// Raw announces Ready and runs a user's shell command, which may hold line breaks. Unless it is given input, it reads none.
func Raw(nonce, command string, hasInput bool) []string {
	text := rawScript
	if !hasInput {
		text += " </dev/null"
	}
	return script(text, nonce, strings.NewReplacer(`\`, `\\`, "\n", `\n`).Replace(command))
}

// Sudo runs argv as user. With a password to give, sudo prints SudoPrompt for it.
func Sudo(nonce, user string, password bool, argv []string) []string {
	sudo := []string{"sudo", "-H", "-u", user, "-n"}
	if password {
		sudo = append(sudo[:4], "-S", "-p", strings.ReplaceAll(SudoPrompt(nonce), "%", "%%"))
	}
	return append(append(sudo, "--"), argv...)
}

// RunDoas runs argv as user through doas. Its prompt cannot be chosen, so with
// a password to give the Doas announcement comes just before it.
func RunDoas(nonce, user string, password bool, argv []string) []string {
	if !password {
		return append([]string{"doas", "-n", "-u", user, "--"}, argv...)
	}
	return script(`echo "<$1:doas"; shift; exec doas "$@"`, append([]string{nonce, "-u", user, "--"}, argv...)...)
}

// WithPath runs argv under a roster's set_path. $PATH and $HOME in it, and a "~"
// that starts an entry, are the target's; every other character stands for itself.
func WithPath(setPath string, argv []string) []string {
	if setPath == "" {
		return argv
	}
	entries := strings.Split(setPath, ":")
	for i, entry := range entries {
		if entry == "~" || strings.HasPrefix(entry, "~/") {
			entries[i] = "${HOME}" + entry[1:]
		}
	}
	expression := strings.NewReplacer(
		"${PATH}", "${PATH}", "$PATH", "${PATH}", "${HOME}", "${HOME}", "$HOME", "${HOME}",
		"$", `\$`, "`", "\\`", `"`, `\"`, `\`, `\\`,
	).Replace(strings.Join(entries, ":"))
	return script(`PATH="`+expression+`"; export PATH; exec "$@"`, argv...)
}

// CommandLine spells argv so that sh, bash, zsh, csh and fish all read it alike.
// No argument may hold a line break.
func CommandLine(argv []string) string {
	// Within single quotes csh still reads "!", and fish a backslash.
	escape := strings.NewReplacer(`'`, `'\''`, `\`, `'\\'`, `!`, `'\!'`)
	var line strings.Builder
	line.WriteString("exec")
	for _, arg := range argv {
		if arg != "" && strings.Trim(arg, "abcdefghijklmnopqrstuvwxyzHS0123456789/._-") == "" {
			line.WriteString(" " + arg)
		} else {
			line.WriteString(" '" + escape.Replace(arg) + "'")
		}
	}
	return line.String()
}
