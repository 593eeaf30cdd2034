package roster

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
	"pinch/internal/platform/sshconfig"
	"pinch/internal/salt/yaml"
)

// varsEndings are those of a file of variables, in the order in which Ansible looks for one.
var varsEndings = []string{"", ".yml", ".yaml", ".json"}

// hostVars are all of a host's variables. fault is set if a file of them cannot be read.
type hostVars struct {
	*value.Dict
	fault error
}

// hostVars applies variables in Ansible's order: the inventory's groups from the
// outermost in, each source's group_vars/all, each source's other group_vars,
// the host's own, and host_vars.
func (inv *inventory) hostVars(groups []string, members map[string][]string) map[string]*hostVars {
	all := map[string]*hostVars{}
	for id := range inv.hosts {
		all[id] = &hostVars{Dict: value.NewDict()}
	}
	for _, name := range groups {
		for _, id := range members[name] {
			all[id].Update(inv.groups[name].vars)
		}
	}
	fromFiles := func(dir, name string, ids ...string) {
		if len(ids) == 0 {
			return
		}
		vars, err := readVarsOf(dir, name)
		for _, id := range ids {
			all[id].Update(vars)
			all[id].fault = cmp.Or(all[id].fault, err)
		}
	}
	for _, names := range [][]string{groups[:1], groups[1:]} {
		for _, dir := range inv.dirs {
			for _, name := range names {
				fromFiles(filepath.Join(dir, "group_vars"), name, members[name]...)
			}
		}
	}
	for id, host := range inv.hosts {
		all[id].Update(host.fields.(*value.Dict))
		for _, dir := range inv.dirs {
			fromFiles(filepath.Join(dir, "host_vars"), id, id)
		}
	}
	return all
}

// readVarsOf reads only the first file or folder that has the name.
func readVarsOf(dir, name string) (*value.Dict, error) {
	for _, ending := range varsEndings {
		path := filepath.Join(dir, name+ending)
		if filepath.IsLocal(name) && exists(path) {
			return readVars(path, 0)
		}
	}
	return nil, nil
}

func readVars(path string, depth int) (*value.Dict, error) {
	if isDir(path) {
		return readVarsFolder(path, depth)
	}
	text, err := readFile(path)
	if err != nil {
		return nil, err
	}
	if err := checkNotVault(path, text); err != nil {
		return nil, err
	}
	data, err := loadAnsibleData(path, text)
	vars, ok := data.(*value.Dict)
	if err == nil && !ok && value.Truth(data) {
		err = fault.Place{File: path, Line: 1}.Errorf("variables must be a mapping, not %s", value.TypeName(data))
	}
	return vars, err
}

func readVarsFolder(dir string, depth int) (*value.Dict, error) {
	if depth > maxFolderDepth {
		return nil, nestedTooDeeply(dir)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	vars := value.NewDict()
	for _, e := range entries {
		path, ending := filepath.Join(dir, e.Name()), filepath.Ext(e.Name())
		wanted := exists(path) && (ending == "" || slices.Contains(varsEndings, ending) && !isDir(path))
		if !wanted || e.Name()[0] == '.' || strings.HasSuffix(path, "~") {
			continue
		}
		more, err := readVars(path, depth+1)
		if err != nil {
			return nil, err
		}
		vars.Update(more)
	}
	return vars, nil
}

const hintAnsibleProgram = "use a roster program that runs `ansible-inventory --list`"

func checkNotVault(path, text string) error {
	if strings.HasPrefix(text, "$ANSIBLE_VAULT") {
		return fault.Place{File: path}.Errorf("Ansible Vault is not supported").WithHint(hintAnsibleProgram)
	}
	return nil
}

// ansibleFields gives Ansible's names for roster fields. As there, a later name
// wins over an earlier one, wherever each is set.
var ansibleFields = []struct{ field, names string }{
	{"host", "ansible_host ansible_ssh_host"},
	{"port", "ansible_port ansible_ssh_port"},
	{"user", "ansible_user ansible_ssh_user"},
	{"passwd", "ansible_password ansible_ssh_pass ansible_ssh_password"},
	{"priv", "ansible_private_key_file ansible_ssh_private_key_file"},
	{"timeout", "ansible_timeout ansible_ssh_timeout"},
	{"sudo", "ansible_sudo ansible_become"},
	{"sudo_user", "ansible_become_user ansible_sudo_user"},
	{"sudo_passwd", "ansible_become_password ansible_become_pass ansible_sudo_pass"},
}

// fieldsFromVars uses vars up. What is no field goes into minion_opts, as in Salt.
func (r *Roster) fieldsFromVars(id string, vars *value.Dict) (*value.Dict, error) {
	command, err := takeCommand(id, vars)
	if err != nil {
		return nil, err
	}
	useSuVars(vars)
	given, givenAs := value.NewDict(), map[string]string{}
	for _, f := range ansibleFields {
		for name := range strings.FieldsSeq(f.names) {
			if v, _ := vars.Delete(name); v != nil {
				given.Set(f.field, v)
				givenAs[f.field] = name
			}
		}
	}
	// As in Salt, the old name for the sudo password also asks for sudo.
	if givenAs["sudo_passwd"] == "ansible_sudo_pass" && !given.Has("sudo") {
		given.Set("sudo", true)
	}
	become := r.defaults.Sudo
	isFaulty := given.Has("sudo") && readBool(&become, given.At("sudo")) != nil
	become = become || isFaulty // The field's reader names the fault.
	for _, key := range given.Keys() {
		field := value.Str(key)
		v, err := knownValue(givenAs[field], given.At(field))
		isPassword := strings.HasSuffix(field, "passwd")
		switch {
		case err == nil && isPassword:
			given.Set(field, value.Str(v))
		case err == nil:
			given.Set(field, v)
		case strings.HasPrefix(field, "sudo_") && !become:
			given.Delete(field)
		case isPassword: // A key or NOPASSWD may do without it, and --askpass can give it.
			given.Delete(field)
			r.warnOnce(withRemark(err, "going on without that password"))
		default:
			return nil, err
		}
	}
	if become && !isFaulty {
		if err := takeBecomeMethod(vars, given, r.tolerate); err != nil {
			return nil, err
		}
	}
	if command != nil {
		given.Set("command", value.ListOf(command...))
	}
	options, err := takeSSHArguments(vars)
	if err != nil {
		return nil, err
	}
	if len(options) > 0 {
		given.Set("ssh_options", options)
	}
	given.Set("minion_opts", withoutUnsafeMarks(vars))
	return given, nil
}

var sshArgumentVars = []string{"ansible_ssh_args", "ansible_ssh_common_args", "ansible_ssh_extra_args"}

func takeSSHArguments(vars *value.Dict) ([]string, error) {
	var options []string
	for _, name := range sshArgumentVars {
		v, _ := vars.Delete(name)
		if v == nil {
			continue
		}
		v, err := knownValue(name, v)
		if err != nil {
			return nil, err
		}
		more, err := sshconfig.FromArguments(strings.ReplaceAll(value.Str(v), "\n", " "))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		options = append(options, more...)
	}
	return options, nil
}

// knownValue fails for a value that only Ansible can work out.
func knownValue(name string, v value.Value) (value.Value, error) {
	if text, _ := v.(string); strings.Contains(text, "{{") || strings.Contains(text, "{%") {
		return nil, fmt.Errorf("%s: Ansible's templates are not evaluated; give the value itself", name)
	}
	if d, _ := v.(*value.Dict); d.Has(yaml.AnsibleVault) {
		return nil, fmt.Errorf("%s: Ansible Vault is not supported", name)
	}
	return withoutUnsafeMarks(v), nil
}

func withoutUnsafeMarks(v value.Value) value.Value {
	switch v := v.(type) {
	case *value.Dict:
		if text, marked := v.Get(yaml.AnsibleUnsafe); marked {
			return text
		}
		return v.CopyWith(withoutUnsafeMarks)
	case *value.List:
		list := value.NewList()
		for _, item := range v.Items {
			list.Append(withoutUnsafeMarks(item))
		}
		return list
	}
	return v
}
