package apache

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/system/proc"
	"pinch/internal/lang/value"
)

func controlProgram(h *host.Host) string {
	if h.Grain("os_family") == "Debian" || onSUSE(h) {
		return "apache2ctl"
	}
	return "apachectl"
}

// ask returns the lines that the server prints for an option. Red Hat's apachectl
// no longer hands options on, so httpd is asked itself there.
func ask(ctx context.Context, h *host.Host, option string) ([]string, error) {
	program := controlProgram(h)
	if h.Grain("os_family") == "RedHat" {
		program = cmp.Or(proc.Which("httpd"), program)
	}
	out, err := proc.Output(ctx, program, option)
	return strings.Split(strings.TrimSpace(out), "\n"), err
}

// version returns the server's version, such as "Apache/2.4.62 (Debian)".
//
//	apache.version
type version struct{}

func (version) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	lines, err := ask(ctx, h, "-v")
	_, text, _ := strings.Cut(lines[0], ": ")
	return text, err
}

// fullVersion returns the server's version and how it was built.
//
//	apache.fullversion
//
// Unlike Salt, the server's warnings do not become keys.
type fullVersion struct{}

func (fullVersion) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	lines, err := ask(ctx, h, "-V")
	defines := value.NewList()
	result := value.DictOf("compiled_with", defines)
	for _, line := range lines {
		line = strings.TrimSpace(line)
		if key, text, found := strings.Cut(line, ": "); found {
			result.Set(strings.ReplaceAll(strings.ToLower(key), " ", "_"), strings.TrimSpace(text))
		} else if define, found := strings.CutPrefix(line, "-D "); found {
			defines.Append(define)
		}
	}
	return result, err
}

// modules returns the modules that the configuration loads, under static and shared.
//
//	apache.modules
//
// Unlike Salt, it fails if the configuration is broken.
type modules struct{}

func (modules) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	lines, err := ask(ctx, h, "-M")
	static, shared := value.NewList(), value.NewList()
	for _, line := range lines {
		switch name, how, _ := strings.Cut(strings.TrimSpace(line), " "); how {
		case "(static)":
			static.Append(name)
		case "(shared)":
			shared.Append(name)
		}
	}
	return value.DictOf("static", static, "shared", shared), err
}

// serverMods returns the source files of the modules that are compiled into the server.
//
//	apache.servermods
type serverMods struct{}

func (serverMods) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	lines, err := ask(ctx, h, "-l")
	files := value.NewList()
	for _, line := range lines {
		if strings.Contains(line, ".c") {
			files.Append(strings.TrimSpace(line))
		}
	}
	return files, err
}

// directives returns each directive that the server knows, with its description.
//
//	apache.directives
type directives struct{}

func (directives) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	lines, err := ask(ctx, h, "-L")
	result := value.NewDict()
	joined := strings.ReplaceAll(strings.Join(lines, "\n"), "\n\t", "\t")
	for line := range strings.SplitSeq(joined, "\n") {
		if name, text, _ := strings.Cut(line, "\t"); name != "" {
			result.Set(name, strings.ReplaceAll(text, "\t", "\n"))
		}
	}
	return result, err
}

// vhosts returns the name-based virtual hosts of each address that has several.
//
//	apache.vhosts
//
// Unlike Salt, it fails if the configuration is broken.
type vhosts struct{}

func (vhosts) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	lines, err := ask(ctx, h, "-S")
	result, address := value.NewDict(), value.NewDict()
	for _, line := range lines {
		words := strings.Fields(line)
		switch {
		case strings.Contains(line, "is a NameVirtualHost"):
			address = value.NewDict()
			result.Set(words[0], address)
		case len(words) > 3 && words[0] == "default":
			address.Set("default", value.DictOf("vhost", words[2], "conf", strings.Trim(words[3], "()")))
		case len(words) > 4 && words[0] == "port":
			address.Set(words[3], value.DictOf("vhost", words[3], "conf", strings.Trim(words[4], "()"), "port", words[1]))
		}
	}
	return result, err
}

// signal has apachectl control the server or test its configuration, and returns what that printed.
//
//	apache.signal graceful
//
// Unlike Salt, it fails for a signal that it does not know.
type signal struct {
	Signal string `arg:"signal"` // start, stop, restart, graceful, graceful-stop, configtest, status or fullstatus.
}

func (f signal) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	argv := []string{controlProgram(h)}
	switch f.Signal {
	case "start", "stop", "restart", "graceful", "graceful-stop":
		argv = append(argv, proc.Flag(h.Grain("os_family") != "RedHat", "-k")...)
	case "configtest", "status", "fullstatus":
	default:
		return host.Unsuccessful(nil, fmt.Errorf("%q is not a signal of %s", f.Signal, argv[0]))
	}
	argv = append(argv, f.Signal)
	r, err := proc.Command{Argv: argv}.Run(ctx)
	if err != nil {
		return nil, err
	}
	text := cmp.Or(strings.TrimSpace(r.Stderr), strings.TrimSpace(r.Stdout))
	if r.Retcode != 0 {
		return host.Unsuccessful(text, &proc.ExitError{Program: argv[0], Result: r})
	}
	return cmp.Or(text, `Command: "`+strings.Join(argv, " ")+`" completed successfully!`), nil
}

// serverStatus returns the figures of mod_status, or "error". The setting apache.server-status holds
// profiles, each with url (http://localhost/server-status), user, pass and timeout (5).
//
//	apache.server_status
//
// Unlike Salt, it keeps values that are not numbers, and logs in with basic authentication only.
type serverStatus struct {
	Profile string `arg:"profile" default:"default"` // The profile to use.
}

func (f serverStatus) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	found, err := h.Call(ctx, "config.get", value.ArgsOf("apache.server-status:"+f.Profile))
	if err != nil {
		return nil, err
	}
	given, _ := found.(*value.Dict)
	profile := value.DictOf("url", "http://localhost/server-status", "timeout", 5)
	profile.Update(given)
	args := value.ArgsOf(profile.StringAt("url")+"?auto").With("timeout", profile.At("timeout"))
	answer, err := h.Call(ctx, "http.query", args.With("username", profile.At("user")).With("password", profile.At("pass")))
	if err != nil {
		return nil, err
	}
	page, _ := answer.(*value.Dict)
	if page.Has("error") {
		return host.Unsuccessful("error", fmt.Errorf("%s", page.At("error")))
	}
	return parseStatus(page.StringAt("body")), nil
}

func parseStatus(page string) *value.Dict {
	board := value.NewDict()
	result := value.DictOf("Scoreboard", board)
	slots := ""
	for line := range strings.Lines(page) {
		key, text, found := strings.Cut(strings.TrimSpace(line), ": ")
		whole, notWhole := strconv.ParseInt(text, 10, 64)
		number, notNumber := strconv.ParseFloat(text, 64)
		switch {
		case !found:
		case key == "Scoreboard":
			slots = text
		case notWhole == nil:
			result.Set(key, value.From(whole))
		case notNumber == nil:
			result.Set(key, number)
		default:
			result.Set(key, text)
		}
	}
	for _, mark := range "_SRWKDCLGI." {
		board.Set(string(mark), strings.Count(slots, string(mark)))
	}
	return result
}
