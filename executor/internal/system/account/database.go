package account

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	// lookupTime bounds getent and id, which wait for as long as LDAP or sssd hangs.
	lookupTime = 30 * time.Second
	// pipeTime is how long a child of theirs may keep their output open after they have ended.
	pipeTime = time.Second
)

// The exit statuses that are answers too.
const (
	getentNotFound, getentCannotList = 2, 3
	idFailed                         = 1
)

// In both databases the name is the first field and the number the third.
const nameField, idField = 0, 2

// A database is passwd or group.
type database struct {
	name   string
	fields int
	limit  time.Duration // For each program that is asked.
}

var (
	passwd = database{name: "passwd", fields: 7, limit: lookupTime}
	group  = database{name: "group", fields: 4, limit: lookupTime}
)

// ask returns what a program prints if it succeeds. It returns "" if the program is not installed, or exits
// with one of the statuses in negative. Any other end is no answer, and an error.
func (db database) ask(argv []string, negative ...int) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), db.limit)
	defer cancel()
	command := exec.CommandContext(ctx, argv[0], argv[1:]...)
	command.WaitDelay = pipeTime
	output, err := command.Output()
	status := command.ProcessState.ExitCode() // It is -1 for a program that was killed, or never ran.
	switch {
	case status == 0:
		return string(output), nil
	case slices.Contains(negative, status) || errors.Is(err, exec.ErrNotFound):
		return "", nil
	case ctx.Err() != nil:
		return "", fmt.Errorf("`%s` gave no answer within the limit of %v", strings.Join(argv, " "), db.limit)
	}
	return "", fmt.Errorf("`%s` gave no answer: %w", strings.Join(argv, " "), err)
}

func (db database) parse(text string) [][]string {
	var records [][]string
	for line := range strings.Lines(text) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), ":")
		if len(fields) == db.fields && isNumber(fields[idField]) {
			records = append(records, fields)
		}
	}
	return records
}

func isNumber(text string) bool {
	_, err := strconv.ParseUint(text, 10, 32)
	return err == nil
}

func number(text string) int {
	n, _ := strconv.ParseUint(text, 10, 32)
	return int(n)
}

// A table is a file's records. They are shared, and must not be changed.
type table struct {
	text    string
	records [][]string
	// byKey finds the first record with a name or, failing that, with a number.
	byKey map[string][]string
}

// tables has the file of each database as it was last parsed.
var tables sync.Map

// local reads the file each time, and parses it only when it is not what it was.
func (db database) local() *table {
	text, _ := os.ReadFile("/etc/" + db.name) // getent may still know.
	if last, ok := tables.Load(db.name); ok && last.(*table).text == string(text) {
		return last.(*table)
	}
	t := &table{text: string(text), byKey: map[string][]string{}}
	t.records = db.parse(t.text)
	for _, field := range []int{idField, nameField} {
		for _, r := range slices.Backward(t.records) {
			t.byKey[r[field]] = r
		}
	}
	tables.Store(db.name, t)
	return t
}

func (db database) getent(keys ...string) ([][]string, error) {
	text, err := db.ask(append([]string{"getent", db.name}, keys...), getentNotFound, getentCannotList)
	return db.parse(text), err
}

// find takes a name or a number, and prefers the name. It returns nil if there is no such record.
func (db database) find(key string) ([]string, error) {
	if key == "" || key[0] == '-' {
		return nil, nil
	}
	if r := db.local().byKey[key]; r != nil {
		return r, nil
	}
	records, err := db.getent(key)
	if len(records) == 0 {
		return nil, err
	}
	return records[0], nil
}

func (db database) all() ([][]string, error) {
	records, err := db.getent()
	if err != nil || len(records) > 0 {
		return records, err
	}
	return db.local().records, nil
}

// nameOf returns the name for a number, or the number when it has none.
func (db database) nameOf(id int) (string, error) {
	r, err := db.find(strconv.Itoa(id))
	if r == nil {
		return strconv.Itoa(id), err
	}
	return r[nameField], nil
}

// gidsOf returns the numbers of the groups that list a user. It is for the group database.
func (db database) gidsOf(user string) ([]int, error) {
	// id also knows the groups of a directory that cannot be listed.
	text, err := db.ask([]string{"id", "-G", "--", user}, idFailed)
	var gids []int
	for field := range strings.FieldsSeq(text) {
		gids = append(gids, number(field))
	}
	if err != nil || len(gids) > 0 {
		return gids, err
	}
	records, err := db.all()
	for _, r := range records {
		if g := groupOf(r); slices.Contains(g.Members, user) {
			gids = append(gids, g.GID)
		}
	}
	return gids, err
}
