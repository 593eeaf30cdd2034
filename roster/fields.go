package roster

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"pinch/internal/base/suggest"
	"pinch/internal/lang/shlex"
	"pinch/internal/lang/value"
	"pinch/internal/platform/address"
	"pinch/internal/platform/homedir"
	"pinch/internal/platform/sshconfig"
	"pinch/internal/salt/sdburi"
)

// fields maps each roster field to its reader.
var fields = map[string]func(*Host, value.Value) error{
	"host":                 readAddress,
	"command":              readCommand,
	"port":                 readPort,
	"user":                 func(h *Host, v value.Value) error { return readUser(&h.User, v) },
	"passwd":               func(h *Host, v value.Value) error { return readText(&h.Passwd, v) },
	"priv":                 func(h *Host, v value.Value) error { return readPath(&h.Priv, v) },
	"priv_passwd":          func(h *Host, v value.Value) error { return readText(&h.PrivPasswd, v) },
	"identities_only":      func(h *Host, v value.Value) error { return readBool(&h.IdentitiesOnly, v) },
	"timeout":              func(h *Host, v value.Value) error { return readSeconds(&h.Timeout, v) },
	"ssh_options":          readOptions,
	"proxy_jump":           readJump,
	"remote_port_forwards": func(h *Host, v value.Value) error { return readText(&h.RemotePortForwards, v) },
	"sudo":                 readSudo,
	"sudo_user":            func(h *Host, v value.Value) error { return readUser(&h.SudoUser, v) },
	"sudo_passwd":          func(h *Host, v value.Value) error { return readText(&h.SudoPasswd, v) },
	"sudo_login":           func(h *Host, v value.Value) error { return readBool(&h.SudoLogin, v) },
	"tty":                  func(h *Host, v value.Value) error { return readBool(&h.TTY, v) },
	"thin_dir":             readThinDir,
	"disable_wipe":         func(h *Host, v value.Value) error { return readBool(&h.DisableWipe, v) },
	"executor":             func(h *Host, v value.Value) error { return readText(&h.Executor, v) },
	"set_path":             func(h *Host, v value.Value) error { return readText(&h.SetPath, v) },
	"python":               readPython,
	"cmd_umask":            readUmask,
	"ssh_pre_flight":       func(h *Host, v value.Value) error { return readPath(&h.PreFlight, v) },
	"ssh_pre_flight_args":  func(h *Host, v value.Value) error { return readWords(&h.PreFlightArgs, v) },
	"ssh_pre_hook":         readPreHook,
	"relenv":               func(_ *Host, v value.Value) error { return readBool(new(bool), v) }, // No Python is sent either way.
	"grains":               func(h *Host, v value.Value) error { return readDict(&h.Grains, v) },
	"minion_opts":          func(h *Host, v value.Value) error { return readDict(&h.MinionOpts, v) },
	"mine_functions":       func(h *Host, v value.Value) error { return readDict(&h.MineFunctions, v) },
	"winrm":                func(*Host, value.Value) error { return nil },
}

// otherSpellings are what other tools call our fields.
var otherSpellings = map[string]string{
	"hostname": "host", "address": "host", "ip": "host", "username": "user", "password": "passwd",
	"key": "priv", "private_key": "priv", "identity_file": "priv", "passphrase": "priv_passwd",
	"become": "sudo", "become_user": "sudo_user", "sudo_password": "sudo_passwd", "bastion": "proxy_jump",
	"su": "`sudo: su`", "doas": "`sudo: doas`", "become_method": "`sudo: su` or `sudo: doas`", "sudo_method": "`sudo: su` or `sudo: doas`",
	"su_user": "sudo_user", "su_passwd": "sudo_passwd", "su_password": "sudo_passwd", "su_pass": "sudo_passwd",
	"become_passwd": "sudo_passwd", "become_password": "sudo_passwd", "become_pass": "sudo_passwd",
	"become_flags": "sudo_login", "sudo_flags": "sudo_login", "become_login": "sudo_login", "su_login": "sudo_login", "login_shell": "sudo_login",
	"cmd": "command", "connection": "command",
}

// intendedField returns the field that an unknown name was probably meant to be, or "".
func intendedField(name string) string {
	name = strings.ToLower(name)
	if field, ok := otherSpellings[name]; ok {
		return field
	}
	for _, field := range []string{name, strings.TrimPrefix(name, "ssh_")} {
		if _, ok := fields[field]; ok {
			return field
		}
	}
	return suggest.Closest(name, maps.Keys(fields))
}

// readText never repeats the value in an error: it may be a password.
func readText(to *string, v value.Value) error {
	switch v.(type) {
	case nil:
		*to = ""
	case *value.Dict, *value.List, value.Tuple, *value.Set, bool:
		return fmt.Errorf("must be text, not %s; put it in quotes", value.TypeName(v))
	default:
		*to = value.Str(v)
	}
	if strings.ContainsAny(*to, "\x00\r\n") {
		return errors.New("must be one line")
	}
	return nil
}

func readPython(h *Host, v value.Value) error {
	if _, isBool := v.(bool); isBool || v == nil {
		h.Python = v
		return nil
	}
	var interpreter string
	err := readText(&interpreter, v)
	h.Python = interpreter
	return err
}

func readAddress(h *Host, v value.Value) error {
	var text string
	err := readText(&text, v)
	if err != nil || text == "" {
		return err
	}
	e, err := address.ParseEndpoint(text)
	if err != nil {
		return err
	}
	h.Host = e.Host
	if e.Port != 0 {
		h.Port = e.Port
	}
	if e.User != "" {
		return readUser(&h.User, e.User)
	}
	return nil
}

func readUser(to *string, v value.Value) error {
	err := readText(to, v)
	*to = strings.TrimSpace(*to)
	if strings.HasPrefix(*to, "-") {
		return fmt.Errorf("%q is not a user name", *to)
	}
	return err
}

func readPath(to *string, v value.Value) error {
	err := readText(to, v)
	*to = homedir.ExpandLikeSSH(*to)
	return err
}

func readThinDir(h *Host, v value.Value) error {
	err := readText(&h.ThinDir, v)
	if err != nil || h.ThinDir == "" {
		return err
	}
	h.ThinDir = filepath.Clean(h.ThinDir)
	if slices.Contains([]string{"/", ".", "~"}, h.ThinDir) {
		return errors.New("must name a folder that pinch may keep to itself")
	}
	return nil
}

func readPort(h *Host, v value.Value) (err error) {
	h.Port = 0
	if v != nil && v != "" {
		h.Port, err = address.ParsePort(strings.TrimSuffix(value.Str(v), ".0"))
	}
	return err
}

func readBool(to *bool, v value.Value) error {
	switch strings.ToLower(strings.TrimSpace(value.Str(v))) {
	case "true", "yes", "on", "y", "1":
		*to = true
	case "false", "no", "off", "n", "0", "none", "":
		*to = false
	default:
		return errors.New("must be true or false")
	}
	return nil
}

func readSudo(h *Host, v value.Value) error {
	h.Doas, h.Su = v == "doas", v == "su"
	switch {
	case h.Doas || h.Su || v == "sudo":
		h.Sudo = true
	case readBool(&h.Sudo, v) != nil:
		return errors.New("must be true, false, su or doas; a password goes in sudo_passwd, and `sudo_login: true` gives `sudo -i` or `su -`")
	}
	return nil
}

func readSeconds(to *time.Duration, v value.Value) error {
	if v == nil {
		return nil
	}
	text := strings.TrimSpace(value.Str(v))
	seconds, err := strconv.ParseFloat(text, 64)
	// Salt hands the value to ssh, which also knows 30s and 2m.
	if length, ok := sshconfig.ParseTime(text); ok {
		seconds, err = length.Seconds(), nil
	}
	if err != nil || math.IsNaN(seconds) || seconds < 0 || seconds > math.MaxInt32 {
		return fmt.Errorf("%s is not a number of seconds", value.Repr(v))
	}
	*to = time.Duration(seconds * float64(time.Second))
	return nil
}

// readUmask takes the digits as octal, since YAML has dropped the zeros of 0077.
// The decimal spellings of the usual masks, which Salt's manual also allows, keep their meaning.
func readUmask(h *Host, v value.Value) error {
	h.CmdUmask = ""
	if v == nil {
		return nil
	}
	digits := strings.TrimPrefix(value.Str(v), "0o")
	if n, ok := v.(int64); ok && slices.Contains([]int64{0o22, 0o27, 0o77}, n) {
		digits = strconv.FormatInt(n, 8)
	}
	mask, err := strconv.ParseUint(digits, 8, 9)
	if err != nil {
		return fmt.Errorf("%s is not an octal mask such as '0027'", value.Repr(v))
	}
	h.CmdUmask = fmt.Sprintf("%04o", mask)
	return nil
}

func readOptions(h *Host, v value.Value) error {
	h.SSHOptions = nil
	items := value.OneOrMany(v)
	if options, ok := v.(*value.Dict); ok {
		items = nil
		for name, setting := range options.All() {
			items = append(items, value.Str(name)+"="+value.Str(setting))
		}
	}
	for _, item := range items {
		var text string
		if err := readText(&text, item); err != nil {
			return err
		}
		options, err := sshconfig.Unquote(text)
		if err != nil {
			return err
		}
		h.SSHOptions = append(h.SSHOptions, options...)
	}
	return nil
}

func readJump(h *Host, v value.Value) error {
	h.ProxyJump = strings.Join(value.Strings(value.OneOrMany(v)), ",")
	return readText(&h.ProxyJump, h.ProxyJump)
}

// readWords reads a list, or a text that is split as a shell would.
func readWords(to *[]string, v value.Value) (err error) {
	if items, ok := value.Items(v); ok {
		*to = value.Strings(items)
		return readText(new(string), strings.Join(*to, " "))
	}
	var text string
	if err = readText(&text, v); err == nil {
		*to, err = shlex.Split(text)
	}
	return err
}

func readPreHook(h *Host, v value.Value) error {
	err := readWords(&h.PreHook, v)
	if len(h.PreHook) > 0 {
		h.PreHook[0] = homedir.ExpandLikeSSH(h.PreHook[0])
	}
	return err
}

// readDict merges, so that a host adds to the defaults. It copies, because hosts may share a YAML anchor.
func readDict(to **value.Dict, v value.Value) error {
	more, ok := v.(*value.Dict)
	if !ok && v != nil {
		return fmt.Errorf("must be a mapping, not %s", value.TypeName(v))
	}
	merged := value.NewDict()
	for _, d := range []*value.Dict{*to, more} {
		for key, item := range d.All() {
			merged.Set(key, value.DeepCopy(item))
		}
	}
	*to = merged
	return nil
}

// checkSupported refuses what is valid in Salt's roster, but beyond pinch.
func (r *Roster) checkSupported(name string, v value.Value) error {
	_, isField := fields[name]
	text, _ := v.(string)
	_, isURI := sdburi.Parse(v)
	if isField && strings.HasPrefix(text, "sdb://") && !isURI {
		return errors.New("must be of the form sdb://PROFILE/QUERY")
	}
	if isField && isURI && r.lookup == nil {
		return errors.New("nothing here looks up an sdb:// value")
	}
	if name == "winrm" && value.Truth(v) {
		return errors.New("is not supported: pinch reaches hosts by SSH, or through a `command`")
	}
	return nil
}
