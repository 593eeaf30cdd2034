package roster

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"pinch/internal/lang/shlex"
	"pinch/internal/lang/value"
)

// pluginName drops the collection from a name such as ansible.builtin.ssh.
func pluginName(v value.Value) string {
	name, _ := withoutUnsafeMarks(v).(string)
	for _, collection := range []string{"ansible.builtin.", "ansible.legacy.", "community.general.", "community.docker.", "containers.podman."} {
		name = strings.TrimPrefix(name, collection)
	}
	return name
}

// A varReader reads variables as text, and keeps the first fault.
type varReader struct {
	vars *value.Dict
	err  error
}

// take uses the names up, and returns the value of the last that is set.
func (r *varReader) take(names ...string) (text string) {
	for _, name := range names {
		if v, _ := r.vars.Delete(name); v != nil {
			v, err := knownValue(name, v)
			text, r.err = value.Str(v), cmp.Or(r.err, err)
		}
	}
	return text
}

func (r *varReader) takeWords(names ...string) []string {
	words, err := shlex.Split(r.take(names...))
	if err != nil {
		r.err = cmp.Or(r.err, fmt.Errorf("%s: %w", names[0], err))
	}
	return words
}

// takeCommand returns the command that stands for ansible_connection, or nil for SSH.
// As in Ansible, the variables of SSH, which a group may set for all, then have no effect.
func takeCommand(id string, vars *value.Dict) ([]string, error) {
	r := &varReader{vars: vars}
	var command []string
	switch kind := pluginName(vars.At("ansible_connection")); kind {
	case "", "ssh", "smart", "paramiko", "paramiko_ssh":
		return nil, nil
	case "local":
		command = []string{}
	case "chroot":
		folder := cmp.Or(r.take("ansible_ssh_host", "ansible_host"), id)
		if strings.HasPrefix(folder, "-") {
			folder = "./" + folder // BusyBox's chroot knows no "--".
		}
		command = []string{cmp.Or(r.take("ansible_chroot_exe"), "chroot"), folder}
	case "docker", "podman":
		own := "ansible_" + kind
		command = append([]string{cmp.Or(r.take(own+"_executable"), kind)}, r.takeWords(own+"_extra_args")...)
		command = append(command, "exec", "-i")
		if user := r.take("ansible_ssh_user", "ansible_user", own+"_user"); user != "" {
			command = append(command, "-u", user)
		}
		if folder := r.take(own + "_working_dir"); folder != "" {
			command = append(command, "-w", folder)
		}
		var privileged bool
		if err := readBool(&privileged, r.take(own+"_privileged")); err != nil {
			return nil, fmt.Errorf("%s_privileged: %w", own, err)
		} else if privileged {
			command = append(command, "--privileged")
		}
		if vars.Has(own + "_extra_env") {
			return nil, fmt.Errorf("%s_extra_env is not supported", own)
		}
		name := cmp.Or(r.take("ansible_ssh_host", "ansible_host", own+"_host"), id)
		if strings.HasPrefix(name, "-") {
			command = append(command, "--")
		}
		command = append(command, name)
		if timeout, _ := vars.Delete(own + "_timeout"); timeout != nil {
			vars.Set("ansible_timeout", timeout)
		}
	default:
		return nil, fmt.Errorf("ansible_connection: %q is not supported; there are ssh, local, docker, podman and chroot", kind)
	}
	for _, f := range ansibleFields {
		if slices.Contains(sshOnly, f.field) || f.field == "passwd" {
			for name := range strings.FieldsSeq(f.names) {
				vars.Delete(name)
			}
		}
	}
	for _, name := range sshArgumentVars {
		vars.Delete(name)
	}
	return command, r.err
}

// chrootID makes an ID of a chroot that the inventory names by its path, as Ansible's users do.
func chrootID(id string, vars *value.Dict) string {
	if pluginName(vars.At("ansible_connection")) != "chroot" || !strings.Contains(id, "/") {
		return id
	}
	return strings.ReplaceAll(strings.Trim(id, "./"), "/", "-")
}

// useSuVars lets su's own variables win where su is the method, as in Ansible.
func useSuVars(vars *value.Dict) {
	user, _ := vars.Delete("ansible_su_user")
	password, _ := vars.Delete("ansible_su_pass")
	if pluginName(vars.At("ansible_become_method")) != "su" {
		return
	}
	vars.Delete("ansible_sudo_user")
	vars.Delete("ansible_sudo_pass")
	if user != nil {
		vars.Set("ansible_become_user", user)
	}
	if password != nil {
		vars.Set("ansible_become_pass", password)
	}
}

// takeBecomeMethod sets the fields that say how a host that becomes another user does so.
// What pinch does not use of the flags and the program goes to tolerate, since the host is most often reached without.
func takeBecomeMethod(vars, given *value.Dict, tolerate func(error) error) error {
	method := cmp.Or(pluginName(vars.At("ansible_become_method")), "sudo")
	if !slices.Contains([]string{"sudo", "su", "doas"}, method) {
		return fmt.Errorf("ansible_become_method: %q is not supported; there are sudo, su and doas", method)
	}
	if vars.Has("ansible_become_method") {
		given.Set("sudo", method)
	}
	r := &varReader{vars: vars}
	flags := r.takeWords("ansible_become_flags", "ansible_"+method+"_flags")
	program := strings.Fields(r.take("ansible_become_exe", "ansible_"+method+"_exe"))
	if r.err != nil {
		return r.err
	}
	login, unused := asksForLogin(method, flags)
	if login {
		given.Set("sudo_login", true)
	}
	var otherProgram, otherFlags error
	if len(program) > 1 || len(program) == 1 && path.Base(program[0]) != method {
		otherProgram = tolerate(fmt.Errorf("ansible_become_exe: %q has no effect, and %s is run; for a login, use ansible_become_flags", strings.Join(program, " "), method))
	}
	if len(unused) > 0 {
		otherFlags = tolerate(fmt.Errorf("ansible_become_flags: %q has no effect on %s; for the environment, use set_path or a login", strings.Join(unused, " "), method))
	}
	return errors.Join(otherProgram, otherFlags)
}

// asksForLogin reads the flags of sudo, su or doas. Beside those of a login, it allows the ones that pinch gives anyway.
func asksForLogin(method string, flags []string) (login bool, unused []string) {
	for i := 0; i < len(flags); i++ {
		flag := flags[i]
		letters, isShort := strings.CutPrefix(flag, "-")
		switch {
		case method != "doas" && flag == "--login", method == "su" && (flag == "-" || flag == "-l"):
			login = true
		case method == "sudo" && isShort && letters != "" && strings.Trim(letters, "HSni") == "":
			login = login || strings.Contains(letters, "i")
		case method == "su" && flag == "-s" && len(flags) == 2 && flags[1] == "/bin/sh":
			i++
		case method == "doas" && flag == "-n":
		default:
			unused = append(unused, flag)
		}
	}
	return login, unused
}
