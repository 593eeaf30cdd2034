package unpack

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"pinch/internal/lang/shlex"
)

// Options say what is extracted, and how.
type Options struct {
	Strip       int      // How many leading folders each name loses.
	Omit        []string // The names of entries to leave out.
	IgnoreModes bool

	program                                         []string // The options for the host's tar or unzip, if that has to extract.
	exclude, members                                []string
	flatten, umask, ownOwner, numericOwner, newTime bool
	keepOld, keepFolders, anchored                  bool
}

// ignoredOptions are the long options of tar that change nothing here.
const ignoredOptions = "extract get verbose gzip gunzip ungzip bzip2 xz lzma zstd auto-compress overwrite wildcards same-owner unlink-first delay-directory-restore no-xattrs no-acls no-selinux " +
	"checkpoint totals use-compress-program preserve-order same-order keep-directory-symlink overwrite-dir wildcards-match-slash force-local dereference no-ignore-case"

var withArgument = []string{"--strip", "--strip-component", "--strip-components", "--exclude", "--owner", "--group", "--warning", "--use-compress-program"}

// ParseOptions reads command-line options of tar or unzip. root says who extracts,
// since tar keeps modes whole only for root.
func ParseOptions(format, text string, root bool) (Options, error) {
	words, err := shlex.Split(text)
	o := Options{umask: format == "tar" && text != "" && !root}
	for i := 0; i < len(words) && err == nil; i++ {
		word := words[i]
		name, argument, hasArgument := strings.Cut(word, "=")
		if slices.Contains(withArgument, name) && !hasArgument && i+1 < len(words) {
			i++
			argument = words[i]
		}
		switch {
		case format == "zip":
			err = o.zipOption(word)
		case strings.HasPrefix(word, "--"):
			err = o.longOption(name[2:], argument)
		case i == 0 || strings.HasPrefix(word, "-"):
			err = o.letters(strings.TrimPrefix(word, "-"))
		default:
			o.members = append(o.members, word)
		}
	}
	if errors.Is(err, errUnsupported) {
		err = o.handOver(format, words)
	}
	return o, err
}

var errUnsupported = errors.New("is not supported by pinch")

func unsupported(program, option string) error {
	return fmt.Errorf("the %s option %s %w", program, option, errUnsupported)
}

func (o *Options) zipOption(word string) error {
	if !strings.HasPrefix(word, "-") || strings.Trim(word[1:], "oqjnD") != "" {
		return unsupported("unzip", word)
	}
	o.flatten = o.flatten || strings.Contains(word, "j")
	o.keepOld = o.keepOld || strings.Contains(word, "n")
	o.newTime = o.newTime || strings.Contains(word, "DD")
	return nil
}

func (o *Options) letters(letters string) error {
	for _, letter := range letters {
		switch letter {
		case 'x', 'f', 'v', 'z', 'j', 'J', 'a', 'U', 's', 'h':
		case 'k':
			o.keepOld = true
		case 'p':
			o.umask = false
		case 'o':
			o.ownOwner = true
		case 'm':
			o.newTime = true
		default:
			return unsupported("tar", "-"+string(letter))
		}
	}
	return nil
}

func (o *Options) longOption(name, argument string) (err error) {
	switch name {
	case "strip", "strip-component", "strip-components":
		if o.Strip, err = strconv.Atoi(argument); err != nil || o.Strip < 0 {
			return fmt.Errorf("--%s needs a number, not %q", name, argument)
		}
	case "exclude":
		o.exclude = append(o.exclude, argument)
	case "no-same-owner":
		o.ownOwner = true
	case "numeric-owner":
		o.numericOwner = true
	case "preserve-permissions", "same-permissions", "no-same-permissions":
		o.umask = name == "no-same-permissions"
	case "keep-old-files", "skip-old-files":
		o.keepOld = true
	case "no-overwrite-dir":
		o.keepFolders = true
	case "anchored", "no-anchored":
		o.anchored = name == "anchored"
	case "touch":
		o.newTime = true
	case "owner", "group", "warning": // tar heeds the first two only when it packs.
	default:
		if !slices.Contains(strings.Fields(ignoredOptions), name) {
			return unsupported("tar", "--"+name)
		}
	}
	return nil
}
