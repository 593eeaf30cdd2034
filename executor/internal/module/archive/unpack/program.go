package unpack

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"pinch/executor/internal/system/proc"
)

// divertingOptions are the long options of tar with which it does not extract the archive into the destination,
// or removes what it was not asked about. divertingLetters are the same, and unzipLetters those of unzip.
const (
	divertingOptions = "absolute-names directory file files-from to-stdout to-command create append update delete list diff compare catenate " +
		"concatenate test-label interactive confirmation multi-volume index-file quoting-style incremental listed-incremental help version usage"
	divertingLetters = "PCTOcrutdAwMGg?"
	unzipLetters     = "d:pcltvzZTxfhP"
)

// handOver makes o the options of the host's program, if they are ones whose result can be known and checked.
func (o *Options) handOver(format string, words []string) error {
	if format == "zip" {
		for _, word := range words {
			if !strings.HasPrefix(word, "-") || strings.ContainsAny(word, unzipLetters) {
				return unsupported("unzip", word)
			}
		}
		*o = Options{program: words, flatten: strings.Contains(strings.Join(words, ""), "j")}
		return nil
	}
	*o = Options{program: []string{}}
	for i, word := range words {
		name, _, _ := strings.Cut(word, "=")
		// tar takes any start of an option's name.
		abbreviates := func(option string) bool { return strings.HasPrefix("--"+option, name) }
		switch {
		case word == "--extract" || word == "--get":
			continue
		case strings.HasPrefix(word, "--"):
			if slices.ContainsFunc(strings.Fields(divertingOptions), abbreviates) {
				return unsupported("tar", name)
			}
		case i == 0 || strings.HasPrefix(word, "-"):
			letters, argument := strings.TrimPrefix(word, "-"), ""
			if end := strings.IndexAny(letters, "bFHIKLNVX") + 1; end > 0 {
				letters, argument = letters[:end], letters[end:]
			}
			if at := strings.IndexAny(letters, divertingLetters); at >= 0 {
				return unsupported("tar", "-"+letters[at:at+1])
			}
			// The mode, the archive and how much is printed are given by pinch.
			if word = "-" + strings.NewReplacer("x", "", "f", "", "v", "").Replace(letters) + argument; word == "-" {
				continue
			}
		}
		o.program = append(o.program, word)
	}
	return nil
}

// UsesProgram reports whether the options are such that the host's tar or unzip has to extract.
func (o Options) UsesProgram() bool { return o.program != nil }

// Locale is the environment in which zip, unzip and tar take names for UTF-8.
func Locale() []string { return []string{"LC_ALL=C.UTF-8"} }

// Transforms reports whether the options have tar rename the entries.
func (o Options) Transforms() bool {
	return slices.ContainsFunc(o.program, func(word string) bool {
		return strings.HasPrefix(word, "--tr") || strings.HasPrefix(word, "--xf")
	})
}

// ListStored lists the entries of an archive that Transforms, under the names that they have in it.
func (a Archive) ListStored(ctx context.Context) ([]Entry, error) { return a.listWithTar(ctx) }

func (a Archive) listWithTar(ctx context.Context, more ...string) (entries []Entry, err error) {
	argv := []string{"tar", "--list", "--verbose", "--numeric-owner", "--quoting-style=c", "--force-local", "--file=" + a.Path}
	listing, err := proc.Command{Argv: slices.Concat(argv, more, a.program), Env: Locale()}.Output(ctx)
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(listing) {
		e := Entry{Kind: map[byte]Kind{'-': File, 'C': File, 'd': Dir, 'l': Symlink, 'h': Hardlink}[line[0]]}
		quoted, err := strconv.QuotedPrefix(strings.ReplaceAll(line[max(strings.IndexByte(line, '"'), 0):], `\?`, "?"))
		if err != nil || e.Kind == 0 {
			return nil, fmt.Errorf("pinch does not extract what tar lists as %s", strings.TrimSpace(line))
		}
		e.Name, _ = strconv.Unquote(quoted) // It has been found valid.
		if e.Path, err = (Options{}).destination(e.Name); err != nil {
			return nil, err
		}
		if e.Path != "" {
			entries = append(entries, e)
		}
	}
	return entries, nil
}

// ExtractAs has the host's tar or unzip extract, as a user if one is named. It returns the entries, all of which
// must be there afterwards.
func (a Archive) ExtractAs(ctx context.Context, destination, user string) ([]Entry, error) {
	if a.Password != "" {
		return nil, errors.New("a password cannot go with runas, or with options that need the unzip program: other users could read it")
	}
	entries, err := a.List(ctx)
	if err != nil {
		return nil, err
	}
	argv := slices.Concat([]string{"tar", "--extract", "--force-local", "--file=" + a.Path, "--directory=" + destination}, a.program)
	if a.Format == "zip" {
		argv = a.unzipCommand(destination)
	}
	if _, err := (proc.Command{Argv: argv, User: user, CutOutput: true, Env: Locale()}).Output(ctx); err != nil {
		return nil, err
	}
	for _, e := range entries {
		if _, err := os.Lstat(destination + "/" + e.Path); err != nil {
			return nil, fmt.Errorf("%s has not extracted %s with these options: %w", argv[0], e.Name, err)
		}
	}
	return entries, nil
}

func (a Archive) unzipCommand(destination string) []string {
	// unzip takes wildcards in the archive's name and in those to leave out.
	literal := strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]")
	plain := func(path string) string {
		if strings.HasPrefix(path, "-") {
			return "./" + path
		}
		return path
	}
	keepsOld := a.keepOld || strings.Contains(strings.Join(a.program, ""), "n")
	argv := slices.Concat([]string{"unzip", "-q"}, proc.Flag(!keepsOld, "-o"), proc.Flag(a.keepOld, "-n"), proc.Flag(a.flatten, "-j"), proc.Flag(a.newTime, "-DD"), a.program)
	argv = append(argv, literal.Replace(plain(a.Path)), "-d", plain(destination))
	for i, name := range a.Omit {
		argv = append(append(argv, proc.Flag(i == 0, "-x")...), literal.Replace(name))
	}
	return argv
}
