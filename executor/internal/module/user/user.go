// Package user manages users, groups and passwords: with the programs of
// shadow-utils where they are, and on a host without them, such as one with
// only busybox, by editing the files under /etc.
// With either, it edits /etc/shadow itself, and may make a home.
package user

import (
	"fmt"
	"strings"
	"unicode"

	"pinch/executor/internal/core/host"
	"pinch/internal/lang/value"
)

// States are the user and group states.
var States = host.States{
	"user.present":  present{},
	"user.absent":   absent{},
	"group.present": groupPresent{},
	"group.absent":  groupAbsent{},
}

// Functions are the user, group and shadow functions.
var Functions = host.Functions{
	"user.add":           add{},
	"user.delete":        remove{},
	"user.info":          info{},
	"user.getent":        getent{},
	"user.list_users":    listUsers{},
	"user.list_groups":   listGroups{},
	"user.primary_group": primaryGroup{},
	"user.chuid":         change{field: "uid"},
	"user.chgid":         change{field: "gid"},
	"user.chshell":       change{field: "shell"},
	"user.chhome":        changeHome{},
	"user.chfullname":    change{field: "fullname"},
	"user.chroomnumber":  change{field: "roomnumber"},
	"user.chworkphone":   change{field: "workphone"},
	"user.chhomephone":   change{field: "homephone"},
	"user.chother":       change{field: "other"},
	"user.chgroups":      changeGroups{},

	"group.add":     groupAdd{},
	"group.delete":  groupDelete{},
	"group.info":    groupInfo{},
	"group.getent":  groupGetent{},
	"group.chgid":   groupChangeGID{},
	"group.adduser": groupMember{joins: true},
	"group.deluser": groupMember{},
	"group.members": groupMembers{},

	"shadow.info":            shadowInfo{},
	"shadow.default_hash":    defaultHash{},
	"shadow.gen_password":    genPassword{},
	"shadow.set_password":    setPassword{},
	"shadow.set_date":        setDays{field: "lstchg"},
	"shadow.set_mindays":     setDays{field: "min"},
	"shadow.set_maxdays":     setDays{field: "max"},
	"shadow.set_warndays":    setDays{field: "warn"},
	"shadow.set_inactdays":   setDays{field: "inact"},
	"shadow.set_expire":      setDays{field: "expire"},
	"shadow.del_password":    passwordEdit{edit: func(string) string { return "" }},
	"shadow.lock_password":   passwordEdit{edit: locked},
	"shadow.unlock_password": passwordEdit{edit: unlocked},
}

// name is the name of a user or group. It can be taken neither for an option nor for more than one field.
type name string

// UnmarshalArg implements bind.Unmarshaler.
func (n *name) UnmarshalArg(v value.Value) error {
	text := value.Str(v)
	hasBadCharacter := strings.ContainsAny(text, ":,/") || strings.ContainsFunc(text, unicode.IsControl)
	if text == "" || text[0] == '-' || hasBadCharacter {
		return fmt.Errorf("cannot be the name of a user or group: %s", value.Repr(v))
	}
	*n = name(text)
	return nil
}

// commaNames reads a list of names, in which an item may hold several with commas between them.
func commaNames(items []string) ([]string, error) {
	names := []string{}
	for word := range strings.SplitSeq(strings.Join(items, ","), ",") {
		if word = strings.TrimSpace(word); word == "" {
			continue
		}
		if err := new(name).UnmarshalArg(word); err != nil {
			return nil, err
		}
		names = append(names, word)
	}
	return names, nil
}
