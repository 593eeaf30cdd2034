package account

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pinch/internal/base/fault"
)

// stranger is in no file, so getent is asked.
const stranger = "pinch-stranger"

// fake puts shell scripts first on PATH.
func fake(t *testing.T, scripts map[string]string) {
	t.Helper()
	dir := t.TempDir()
	for name, script := range scripts {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script+"\n"), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
}

func TestAProgramThatHangsIsGivenUp(t *testing.T) {
	// The child outlives the script, and holds its output for as long as the script's folder is there.
	const hangs = `(while [ -e "$0" ]; do sleep 0.1; done) & exec sleep 600`
	fake(t, map[string]string{"getent": hangs, "id": hangs})
	db := group
	db.limit = 200 * time.Millisecond
	for command, lookUp := range map[string]func() error{
		"getent group " + stranger: func() error { _, err := db.find(stranger); return err },
		"getent group":             func() error { _, err := db.all(); return err },
		"id -G -- root":            func() error { _, err := db.gidsOf("root"); return err },
	} {
		started := time.Now()
		err := lookUp()
		if want := "`" + command + "` gave no answer within the limit of 200ms"; err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
		if took := time.Since(started); took > 20*time.Second {
			t.Errorf("%s took %v", command, took)
		}
	}
}

func TestNoAnswerIsNotAbsence(t *testing.T) {
	const unknownID = 1<<31 - 7
	for _, script := range []string{"kill -KILL $$", "exit 127", "echo x:x:7:7::/:/bin/sh; kill -TERM $$"} {
		fake(t, map[string]string{"getent": script, "id": script})
		errs := map[string]error{}
		_, errs["LookupUser"] = LookupUser(stranger)
		_, errs["LookupGroup"] = LookupGroup(stranger)
		_, _, errs["FindUser"] = FindUser(stranger)
		_, _, errs["FindGroup"] = FindGroup(stranger)
		_, errs["UserName"] = UserName(unknownID)
		_, errs["GroupName"] = GroupName(unknownID)
		_, errs["Users"] = Users()
		_, errs["Groups"] = Groups()
		_, errs["GIDs"] = User{Name: "root"}.GIDs()
		for name, err := range errs {
			if err == nil || errors.Is(err, fault.Missing) || !strings.Contains(err.Error(), "gave no answer") {
				t.Errorf("%s, when the programs do %q: %v", name, script, err)
			}
		}
		if u, err := LookupUser("root"); err != nil || u.Name != "root" {
			t.Errorf("a user of /etc/passwd needs no getent, but got %v, %v", u, err)
		}
	}
}

func TestAnswers(t *testing.T) {
	fake(t, map[string]string{"id": "exit 1", "getent": `case "$*" in
		"passwd ann") echo ann:x:70001:70002:Ann:/home/ann:/bin/sh;;
		group) echo staff:x:70003:bob,ann; echo other:x:70004:bob;;
		passwd) exit 3;;
		*) exit 2;;
	esac`})
	ann, err := LookupUser("ann")
	if want := (User{Name: "ann", Password: "x", UID: 70001, GID: 70002, Gecos: "Ann", Home: "/home/ann", Shell: "/bin/sh"}); ann != want || err != nil {
		t.Errorf("a user whom only getent knows: %v, %v", ann, err)
	}
	if gids, err := ann.GIDs(); !slices.Equal(gids, []int{70002, 70003}) || err != nil {
		t.Errorf("the groups of a user whom id does not know: %v, %v", gids, err)
	}
	checkFilesAlone := func(when string) {
		if _, err := LookupUser(stranger); !errors.Is(err, fault.Missing) {
			t.Errorf("%s, an unknown user gives %v", when, err)
		}
		users, err := Users()
		if err != nil || !slices.ContainsFunc(users, func(u User) bool { return u.Name == "root" }) {
			t.Errorf("%s, the users are %v, %v", when, users, err)
		}
	}
	checkFilesAlone("when getent cannot list")
	t.Setenv("PATH", t.TempDir())
	checkFilesAlone("without getent")
}
