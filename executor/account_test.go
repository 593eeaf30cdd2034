package executor

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pinch/internal/lang/value"
)

// A getent that dies says nothing of the user, so no state may take the user for absent,
// nor for one whom an earlier state could yet add. Previews show both, and change nothing.
func TestNoAnswerFromGetentFailsTheState(t *testing.T) {
	r := newRig(t)
	programs := t.TempDir()
	if err := os.WriteFile(filepath.Join(programs, "getent"), []byte("#!/bin/sh\nkill -KILL $$\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", programs+":"+os.Getenv("PATH"))
	for _, state := range []string{
		"user.absent: [name: pinch-stranger]",
		"user.present: [name: pinch-stranger]",
		"user.present: [name: root, optional_groups: [pinch-stranger]]",
		"user.present: [name: root, groups: [root]]",
		"group.absent: [name: pinch-stranger]",
		"group.present: [name: pinch-stranger]",
		"group.present: [name: root, addusers: [pinch-stranger]]",
		"cron.absent: [name: job, user: pinch-stranger]",
		"ssh_auth.absent: [name: AAAA, user: pinch-stranger]",
		"ssh_known_hosts.absent: [name: example.org, user: pinch-stranger]",
		"cmd.run: [name: 'true', runas: pinch-stranger]",
		"test.nop: [unless: 'true', runas: pinch-stranger]",
		"file.managed: [name: OUT/f, user: pinch-stranger, group: pinch-stranger]",
		"file.symlink: [name: OUT/link, target: f, user: '2147483641']",
	} {
		r.write("site.sls", "pending: test.succeed_with_changes\nasks: {"+state+"}")
		verdicts, comments := results(r.session(SessionOptions{}).Apply(t.Context(), []string{"site"}, value.DictOf("test", true)))
		if verdicts != "[None, False]" || !strings.Contains(comments, "gave no answer") {
			t.Errorf("%s: %s\n%s", state, verdicts, comments)
		}
	}
	for _, call := range []string{
		"user.info('pinch-stranger')", "user.list_groups('pinch-stranger')", "user.list_users()", "user.getent()",
		"group.info('pinch-stranger')", "group.getent()", "cmd.run('true', runas='pinch-stranger')",
		"file.user_to_uid('pinch-stranger')", "file.group_to_gid('pinch-stranger')",
		"file.uid_to_user(2147483641)", "file.gid_to_group(2147483641)",
	} {
		r.write("site.sls", "{% do salt."+call+" %}")
		_, comments := results(r.session(SessionOptions{}).Apply(t.Context(), []string{"site"}, value.DictOf("test", true)))
		if !strings.Contains(comments, "gave no answer") {
			t.Errorf("%s: %s", call, comments)
		}
	}
}
