package rollout

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"pinch/cmd/pinch/internal/control/config"
	"pinch/internal/lang/value"
)

// commandLine is the origin of a setting that an option gave.
const commandLine = "command line"

// rosterNamed marks, among a job's settings, that its command line chose the roster.
const rosterNamed = "roster_named"

// repeated are the settings that keep a rerun from being more dangerous than its job, the roster aside.
var repeated = []string{"batch", "batch_wait", "max_fail", "job_timeout", "ssh_max_procs", "strict", "test", "failhard", "ssh_user", "ssh_sudo"}

// settingsOf returns what the history keeps of how a job is run.
func settingsOf(p Plan, cfg *config.Config) *value.Dict {
	settings := value.NewDict()
	for _, key := range repeated {
		if cfg.Origin(key) != "" && value.Truth(cfg.Opts.At(key)) {
			settings.Set(key, cfg.Opts.At(key))
		}
	}
	// A job of the API has a plan of its own.
	plan := value.DictOf("batch", p.BatchSize.String(), "max_fail", p.MaxFail.String(), "batch_wait", p.BatchWait.Seconds(), "job_timeout", p.Timeout.Seconds())
	for key, v := range plan.All() {
		settings.Delete(key)
		if value.Truth(v) {
			settings.Set(key, v)
		}
	}
	settings.Update(value.DictOf("roster", cfg.Opts.At("roster"), "roster_file", rosterFiles(cfg), rosterNamed, choosesRoster(cfg)))
	return settings
}

// rosterFiles names the roster so that it is found from any folder. A name that is no file, such as one in `rosters`, stays as it is.
func rosterFiles(cfg *config.Config) []string {
	files := cfg.Strings("roster_file")
	standard := filepath.Join(cfg.Dir, "roster")
	if len(files) == 0 && cfg.String("roster") == "flat" && exists(standard) {
		files = []string{standard}
	}
	for i, file := range files {
		if absolute, err := filepath.Abs(file); err == nil && exists(absolute) {
			files[i] = absolute
		}
	}
	return files
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func choosesRoster(cfg *config.Config) bool {
	return cfg.Origin("roster") == commandLine || cfg.Origin("roster_file") == commandLine
}

// Repeat takes over the settings of an earlier job, except those that the command line gives anew. It returns those that it changed.
func Repeat(cfg *config.Config, settings *value.Dict) ([]string, error) {
	keys := slices.DeleteFunc(slices.Clone(repeated), func(key string) bool { return cfg.Origin(key) == commandLine })
	files := value.Strings(value.OneOrMany(settings.At("roster_file")))
	gone := slices.IndexFunc(files, func(file string) bool { return filepath.IsAbs(file) && !exists(file) })
	switch {
	case choosesRoster(cfg):
	case gone < 0:
		keys = append(keys, "roster")
		if !slices.Equal(files, rosterFiles(cfg)) {
			keys = append(keys, "roster_file")
		}
	case settings.At(rosterNamed) == true:
		return nil, fmt.Errorf("the job's roster, %s, is gone\nhint: name one with --roster-file", files[gone])
	}
	// Otherwise the roster was that of a configuration which has moved, as a pipeline's checkout does.
	var changed []string
	for _, key := range keys {
		v := settings.At(key)
		if !value.Truth(v) || value.Equal(v, cfg.Opts.At(key)) {
			continue
		}
		if err := cfg.Set(key, v); err != nil {
			return nil, err
		}
		changed = append(changed, key+"="+strings.Join(cfg.Strings(key), ","))
	}
	return changed, nil
}
