package docker

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"pinch/executor/internal/core/host"
	"pinch/internal/lang/pyjson"
	"pinch/internal/lang/value"
	"pinch/internal/platform/homedir"
)

// hub is the name under which Docker keeps the credentials of Docker Hub.
const hub = "https://index.docker.io/v1/"

// userConfig reads the file of Docker's command, which may be absent.
func userConfig() (*value.Dict, error) {
	file := filepath.Join(cmp.Or(os.Getenv("DOCKER_CONFIG"), homedir.Expand("~/.docker")), "config.json")
	text, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(text) == 0 {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	decoded, err := pyjson.Load(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s is not valid JSON", file)
	}
	return value.AsDict(decoded), nil
}

// proxyVariables are those that the user's file asks for in each container and build.
func proxyVariables() ([]string, error) {
	config, err := userConfig()
	var variables []string
	for _, kind := range []string{"http", "https", "ftp", "no"} {
		if proxy := config.DictAt("proxies").DictAt("default").StringAt(kind + "Proxy"); proxy != "" {
			variables = append(variables, kind+"_proxy="+proxy, strings.ToUpper(kind)+"_PROXY="+proxy)
		}
	}
	return variables, err
}

// registryName gives one name for the ways to write a registry.
func registryName(written string) string {
	_, name := cutLast(written, "://")
	name, _, _ = strings.Cut(name, "/")
	if slices.Contains([]string{"hub", "docker.io", "index.docker.io", "registry-1.docker.io"}, strings.ToLower(name)) {
		return hub
	}
	return name
}

// registryOf takes the first part of an image's name for a registry if it looks like a host.
func registryOf(image string) string {
	first, _, found := strings.Cut(image, "/")
	if found && (strings.ContainsAny(first, ".:") || first == "localhost") {
		return registryName(first)
	}
	return hub
}

// configuredRegistries joins docker-registries and each *-docker-registries of the pillar and the settings.
func configuredRegistries(ctx context.Context, h *host.Host) (*value.Dict, error) {
	plain, err := h.Call(ctx, "config.get", value.ArgsOf("docker-registries"))
	if err != nil {
		return nil, err
	}
	more, err := h.Call(ctx, "config.option", value.ArgsOf("*-docker-registries").With("wildcard", true))
	if err != nil {
		return nil, err
	}
	all := value.NewDict()
	for _, registries := range append([]value.Value{plain}, value.AsDict(more).Values()...) {
		if value.AsDict(registries) == nil && value.Truth(registries) {
			return nil, errors.New("docker-registries must be a dictionary")
		}
		all.Update(value.AsDict(registries))
	}
	return all, nil
}

// credentials returns those of each registry, as the engine takes them. The pillar wins over the user's file.
func (c *client) credentials(ctx context.Context) (*value.Dict, error) {
	config, err := userConfig()
	if err != nil {
		return nil, err
	}
	configured, err := configuredRegistries(ctx, c.host)
	if err != nil {
		return nil, err
	}
	all := value.NewDict()
	for _, source := range []*value.Dict{config.DictAt("auths"), configured} {
		for written, v := range source.All() {
			entry, name := value.AsDict(v), registryName(value.Str(written))
			user, password := textOf(entry.At("username")), textOf(entry.At("password"))
			if pair, _ := base64.StdEncoding.DecodeString(entry.StringAt("auth")); len(pair) > 0 {
				user, password, _ = strings.Cut(string(pair), ":")
			}
			if token := entry.StringAt("identitytoken"); user != "" || token != "" {
				all.Set(name, value.DictOf("username", user, "password", password, "identitytoken", token, "serveraddress", name))
			}
		}
	}
	return all, nil
}

func headerText(credentials *value.Dict) (string, error) {
	text, err := pyjson.Dump(under(credentials, nil), pyjson.Options{})
	return base64.URLEncoding.EncodeToString([]byte(text)), err
}

// withHelperHint explains a failed pull for which the credentials may be in a helper program.
func withHelperHint(err error, registry string) error {
	config, _ := userConfig()
	helper := cmp.Or(config.DictAt("credHelpers").StringAt(registry), config.StringAt("credsStore"))
	if helper == "" {
		return err
	}
	return fmt.Errorf("%w; credsStore and credHelpers (%s) are not supported, so put the credentials in the pillar docker-registries", err, helper)
}

// login has Docker's command store the credentials of the pillar docker-registries. Pulls and builds do not need that.
//
//	docker.login hub
//
// Unlike Salt, the password is not on a command line.
type login struct {
	Registries []string `arg:"*args"` // The registries, with hub for Docker Hub. The default is all.
}

func (f login) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	configured, err := configuredRegistries(ctx, h)
	if err != nil {
		return nil, err
	}
	command, err := commandLine(ctx, h)
	if err != nil {
		return nil, err
	}
	if len(f.Registries) == 0 {
		f.Registries = value.Strings(configured.Keys())
	}
	var failures []string
	results := value.NewDict()
	for _, registry := range f.Registries {
		entry := configured.DictAt(registry)
		if entry.At("username") == nil || entry.At("password") == nil {
			failures = append(failures, "No username and password found for registry '"+registry+"'")
			continue
		}
		words := slices.Concat(command, []string{"login", "--username=" + value.Str(entry.At("username")), "--password-stdin", "--", registryName(registry)})
		args := value.ArgsOf(value.ListOf(words...)).With("python_shell", false).With("output_loglevel", "quiet")
		ran, err := h.Call(ctx, "cmd.run_all", args.With("stdin", value.Str(entry.At("password"))).With("stdin_raw_newlines", true))
		if err != nil {
			return nil, err
		}
		failed := value.Truth(value.AsDict(ran).At("retcode"))
		results.Set(registry, !failed)
		if failed {
			failures = append(failures, cmp.Or(value.AsDict(ran).StringAt("stderr"), value.AsDict(ran).StringAt("stdout")))
		}
	}
	result := value.DictOf("retcode", min(len(failures), 1), "Errors", value.ListOf(failures...), "Results", results)
	if len(failures) > 0 {
		return host.Unsuccessful(result, errors.New(strings.Join(failures, "\n")))
	}
	return result, nil
}
