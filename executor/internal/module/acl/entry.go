package acl

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"pinch/executor/internal/system/proc"
	"pinch/internal/lang/value"
)

// A kind is the type of an entry.
type kind struct {
	tag       string // user, group, mask or other.
	isDefault bool
	given     string
}

func (k *kind) UnmarshalArg(v value.Value) error {
	k.given = value.Str(v)
	tag := k.given
	if prefix, rest, found := strings.Cut(tag, ":"); found && (prefix == "d" || prefix == "default") {
		k.isDefault, tag = true, rest
	}
	for _, known := range []string{"user", "group", "mask", "other"} {
		if tag == known || tag == known[:1] {
			k.tag = known
			return nil
		}
	}
	return errors.New("must be user, group, mask or other, perhaps after default:")
}

// key is an entry without its permissions, as getfacl prints it and setfacl takes it.
func (k kind) key(name string) string {
	// Unescaped, these would start another field or another entry.
	key := k.tag + ":" + strings.NewReplacer(`\`, `\134`, ",", `\054`, ":", `\072`, " ", `\040`).Replace(name)
	if k.isDefault {
		return "default:" + key
	}
	return key
}

// perms are the bits of an entry.
type perms int

const (
	execute perms = 1 << iota
	write
	read
	// search is X: execute, for a folder or a file that someone may execute.
	search
)

func parsePerms(text string) (perms, error) {
	if len(text) == 1 && text[0] >= '0' && text[0] <= '7' {
		return perms(text[0] - '0'), nil
	}
	var p perms
	for _, letter := range strings.ReplaceAll(text, "-", "") {
		bit := strings.IndexRune("xwrX", letter)
		if bit < 0 {
			return 0, fmt.Errorf("%q is not permissions: use r, w, x, X and -, or an octal digit", text)
		}
		p |= 1 << bit
	}
	return p, nil
}

func (p perms) String() string {
	letters := []byte("---")
	if p&read != 0 {
		letters[0] = 'r'
	}
	if p&write != 0 {
		letters[1] = 'w'
	}
	if p&execute != 0 {
		letters[2] = 'x'
	} else if p&search != 0 {
		letters[2] = 'X'
	}
	return string(letters)
}

type entry struct {
	kind
	name      string // Empty for the owner, the owning group, the mask and others.
	granted   perms
	effective perms // What the mask leaves of them.
}

// A listing is what getfacl says of one file.
type listing struct {
	header  *value.Dict // file, owner, group and perhaps flags.
	entries []entry
}

func (l listing) find(k kind, name string) *entry {
	for i, e := range l.entries {
		if e.tag == k.tag && e.isDefault == k.isDefault && e.name == name {
			return &l.entries[i]
		}
	}
	return nil
}

func getfacl(ctx context.Context, paths []string, options ...string) ([]listing, error) {
	// A large tree's listing is more than a command's result may hold.
	var out strings.Builder
	argv := slices.Concat([]string{"getfacl", "--absolute-names"}, options, []string{"--"}, paths)
	if _, err := (proc.Command{Argv: argv, Stdout: &out}).Output(ctx); err != nil {
		return nil, err
	}
	return parseListings(out.String())
}

func setfacl(ctx context.Context, paths []string, recurse bool, options ...string) error {
	_, err := proc.Output(ctx, slices.Concat([]string{"setfacl"}, proc.Flag(recurse, "-R"), options, []string{"--"}, paths)...)
	return err
}

func parseListings(text string) ([]listing, error) {
	var all []listing
	for line := range strings.SplitSeq(text, "\n") {
		if strings.HasPrefix(line, "# file: ") {
			all = append(all, listing{header: value.NewDict()})
		}
		if line == "" || all == nil {
			continue
		}
		last := &all[len(all)-1]
		if comment, found := strings.CutPrefix(line, "# "); found {
			key, content, _ := strings.Cut(comment, ": ")
			last.header.Set(key, unescape(content))
			continue
		}
		e, err := parseEntry(line)
		if err != nil {
			return nil, fmt.Errorf("getfacl printed an unexpected line: %s", line)
		}
		last.entries = append(last.entries, e)
	}
	return all, nil
}

func parseEntry(line string) (e entry, err error) {
	line, effective, masked := strings.Cut(line, "#effective:")
	line, e.isDefault = strings.CutPrefix(strings.TrimSpace(line), "default:")
	fields := strings.Split(line, ":")
	if len(fields) != 3 {
		return e, errors.New("not three fields")
	}
	e.tag, e.name = fields[0], unescape(fields[1])
	e.granted, err = parsePerms(fields[2])
	e.effective = e.granted
	if masked && err == nil {
		e.effective, err = parsePerms(effective)
	}
	return e, err
}

// unescape reads getfacl's \ooo and \\.
func unescape(text string) string {
	var plain []byte
	for i := 0; i < len(text); i++ {
		c := text[i]
		if strings.HasPrefix(text[i:], `\\`) {
			i++
		} else if c == '\\' && i+3 < len(text) {
			if code, err := strconv.ParseUint(text[i+1:i+4], 8, 8); err == nil {
				c = byte(code)
				i += 3
			}
		}
		plain = append(plain, c)
	}
	return string(plain)
}
