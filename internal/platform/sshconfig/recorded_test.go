package sshconfig

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
)

var record = flag.Bool("record", false, "record the answers of the ssh on PATH")

const recordedFile = "testdata/openssh10.txtar"

// describe puts one host's settings on a line, without what differs between machines.
func describe(alias string, settings map[string]string) string {
	if settings == nil {
		return alias + ": refused\n"
	}
	if settings["user"] == localUser() {
		delete(settings, "user")
	}
	if strings.Contains(settings["userknownhostsfile"], "known_hosts2") {
		delete(settings, "userknownhostsfile")
	}
	line := alias + ":"
	for _, key := range []string{"user", "hostname", "port", "proxyjump", "userknownhostsfile"} {
		if settings[key] != "" {
			line += fmt.Sprintf(" %s=%s", key, settings[key])
		}
	}
	return line + "\n"
}

func askSSH(config, alias string) map[string]string {
	out, err := exec.Command("ssh", "-G", "-F", config, alias, remoteCommand).Output()
	if err != nil {
		return nil
	}
	settings := map[string]string{}
	for line := range strings.Lines(string(out)) {
		key, setting, _ := strings.Cut(strings.TrimSpace(line), " ")
		settings[key] = setting
	}
	return settings
}

func TestAgreesWithOpenSSH10(t *testing.T) {
	archive, err := txtar.ParseFile(recordedFile)
	if err != nil {
		t.Fatal(err)
	}
	root := t.TempDir()
	if err := txtar.Write(archive, root); err != nil {
		t.Fatal(err)
	}
	t.Setenv("WHO", "bob")
	t.Setenv("TOKEN", "%h")
	t.Setenv("EMPTY", "")
	var files []txtar.File
	for _, file := range archive.Files {
		if path.Base(file.Name) != "answers" {
			files = append(files, file)
		}
		if path.Base(file.Name) != "config" {
			continue
		}
		name := filepath.Join(root, file.Name)
		t.Setenv("DIR", filepath.Dir(name))
		config, err := Load(name)
		if err != nil {
			t.Fatal(err)
		}
		var got, asked string
		for _, alias := range []string{"web", "Web", "db"} {
			var settings map[string]string
			if s, err := config.Resolve(t.Context(), alias, nil); err == nil {
				settings = map[string]string{
					"user": s.User(), "hostname": s.HostName(), "port": s.Port(), "proxyjump": s.Get("proxyjump"),
					"userknownhostsfile": strings.Join(s.Paths("userknownhostsfile"), " "),
				}
			}
			got += describe(alias, settings)
			if *record {
				asked += describe(alias, askSSH(name, alias))
			}
		}
		want, _ := os.ReadFile(filepath.Dir(name) + "/answers")
		if *record {
			want = []byte(asked)
			files = append(files, txtar.File{Name: path.Dir(file.Name) + "/answers", Data: want})
		}
		if got != string(want) {
			t.Errorf("%s:\n%swant\n%s", file.Name, got, want)
		}
	}
	if *record {
		if err := os.WriteFile(recordedFile, txtar.Format(&txtar.Archive{Comment: archive.Comment, Files: files}), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAliasesOfIncludedFiles(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	writeFile(t, dir+"/more", "Host b *.x\n")
	config, err := Load(writeFile(t, dir+"/config", "Include %d/more ~/%n\nHost a !c\n"))
	if err != nil {
		t.Fatal(err)
	}
	if aliases, err := config.Aliases(); err != nil || !slices.Equal(aliases, []string{"a", "b"}) {
		t.Error(aliases, err)
	}
}

func TestParseTime(t *testing.T) {
	for text, want := range map[string]time.Duration{"30": 30 * time.Second, "1m30": 90 * time.Second, "1D": 24 * time.Hour, "0.5": time.Second / 2, "none": 0, "": 0} {
		if got, ok := ParseTime(text); got != want || ok != (want > 0) {
			t.Errorf("%q gave %v, %v", text, got, ok)
		}
	}
}
