package cli

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"pinch/cmd/pinch/internal/control/config"
	"pinch/cmd/pinch/internal/control/controller"
	"pinch/cmd/pinch/internal/control/filecopy"
	"pinch/cmd/pinch/internal/control/rollout"
	"pinch/roster"
)

const saltCP = "salt-cp"

type cpSettings struct {
	Preview   config.Setting[bool] `setting:"test"`
	KeepTimes bool                 `setting:"cp_keep_times"`
	MakeDirs  bool                 `setting:"cp_makedirs"`
	Chunked   bool                 `setting:"chunked"`
	Saltenv   string               `setting:"saltenv"`
}

func without(options []option, names ...string) []option {
	return slices.DeleteFunc(options, func(o option) bool { return slices.Contains(names, o.name()) })
}

func cpOptions() []option {
	return slices.Concat([]option{
		{names: "test dry-run", key: "test", help: "show what would be copied, and change nothing"},
		{names: "preserve p", key: "cp_keep_times", help: "keep the times of the files too"},
		{names: "makedirs", key: "cp_makedirs", help: "make the folders above the destination"},
		// scp needs this for a folder.
		{names: "recursive r"},
	},
		generalOptions(), outputOptions(), without(jobOptions(), "no-parse"), named(runOptions(), "max-procs", "static", "verbose"),
		without(rolloutOptions(), "rerun-failed"), rosterOptions(), scanOptions(), without(targetOptions(), "hosts"), loginOptions(),
		named(deployOptions(), "key-deploy", "wipe", "rand-thin-dir", "regen-thin", "pre-flight"))
}

func cpCommand() command {
	return command{
		name: "cp", saltName: saltCP, section: "salt-ssh", kind: config.Master, run: runCP, options: cpOptions(), asSalt: saltCPCommand,
		summary: "copy files and folders to the roster's hosts, or from them", arguments: "SOURCE... TARGET:PATH | TARGET:PATH... DIR",
		example: "pinch cp --sudo nginx.conf 'web*:/etc/nginx/'\npinch cp --test salt://app 'web*:/srv/'\npinch cp -L 'web1,db1:/var/log/*.log' logs",
	}
}

// saltCPCommand has the arguments of Salt's command, where -C and -t mean other things.
func saltCPCommand() command {
	c := cpCommand()
	c.section, c.otherSection = saltCP, c.section
	c.run, c.arguments, c.example = runSaltCP, "TARGET SOURCE... DEST", "salt-cp 'web*' motd /etc/motd\nsalt-cp --chunked 'web*' site /srv/"
	c.options = slices.Concat([]option{
		{names: "chunked C", key: "chunked", help: "keep the modes, and make the folders above DEST"},
		{names: "timeout t", key: "ssh_timeout", argument: "SECONDS", help: "wait SECONDS for a host to answer"},
		// What does not shrink is sent as it is anyway.
		{names: "no-compression n"},
	}, without(cpOptions(), "compound", "timeout", "regen-thin", "recursive"))
	return c
}

func (in *invocation) copyOptions() (filecopy.Options, error) {
	s := config.Read[cpSettings](in.config)
	o := filecopy.Options{Preview: s.Preview.Value, KeepTimes: s.KeepTimes, MakeDirs: s.MakeDirs, Saltenv: s.Saltenv, Strict: in.settings.Strict}
	if in.program == saltCP {
		o.AsSalt, o.IgnoreModes, o.MakeDirs = true, !s.Chunked, s.MakeDirs || s.Chunked
	}
	// It is what every other job takes for a preview.
	last := len(in.words) - 1
	if last < 0 || !strings.HasPrefix(in.words[last], "test=") || exists(in.words[last]) {
		return o, nil
	}
	preview, err := strconv.ParseBool(strings.TrimPrefix(in.words[last], "test="))
	if err != nil || s.Preview.OnCommandLine() && preview != o.Preview {
		return o, usageErrorf("%s leaves it unclear whether this is a preview; give --test alone, or neither", in.words[last])
	}
	o.Preview, in.words = preview, in.words[:last]
	return o, nil
}

func runCP(ctx context.Context, in *invocation) error {
	options, err := in.copyOptions()
	if err != nil {
		return err
	}
	sources, dest, err := in.operands()
	if err != nil {
		return err
	}
	return in.runCopy(ctx, sources, dest, options)
}

func runSaltCP(ctx context.Context, in *invocation) error {
	options, err := in.copyOptions()
	if err != nil {
		return err
	}
	last := len(in.words) - 1
	if last < 2 {
		return usageErrorf("name a target, the sources and a destination, as in: salt-cp '*' motd /etc/motd")
	}
	var sources []operand
	for _, word := range in.words[1:last] {
		sources = append(sources, operand{path: word})
	}
	return in.runCopy(ctx, sources, operand{isRemote: true, target: in.words[0], path: in.words[last]}, options)
}

func (in *invocation) runCopy(ctx context.Context, sources []operand, dest operand, options filecopy.Options) error {
	c, job, err := in.newJob()
	if c == nil || err != nil {
		return err
	}
	job.TargetType = string(in.settings.TargetType)
	var described *filecopy.Copy
	if dest.isRemote {
		described, err = in.describeSend(ctx, c, &job, sources, dest, options)
	} else {
		described, err = in.describeFetch(ctx, c, &job, sources, dest, options)
	}
	if err != nil {
		return c.MaskedError(err)
	}
	described.Describe(&job)
	// A Saltfile's defaults for pinch ssh may have these.
	in.settings.PlanOut, in.settings.Stream = "", false
	return in.runJob(ctx, c, job, nil)
}

func (in *invocation) hostsOf(ctx context.Context, c *controller.Controller, target string) ([]roster.Host, error) {
	one := *in
	one.words = []string{target}
	return one.matchHosts(ctx, c)
}

func (in *invocation) describeSend(ctx context.Context, c *controller.Controller, job *rollout.Job, sources []operand, dest operand, options filecopy.Options) (*filecopy.Copy, error) {
	var paths []string
	for _, source := range sources {
		paths = append(paths, source.path)
	}
	send, err := filecopy.Send(ctx, c, paths, dest.path, options)
	if err != nil {
		return nil, err
	}
	job.Target = dest.target
	job.Hosts, err = in.hostsOf(ctx, c, dest.target)
	return send, err
}

func (in *invocation) describeFetch(ctx context.Context, c *controller.Controller, job *rollout.Job, sources []operand, dest operand, options filecopy.Options) (*filecopy.Copy, error) {
	paths, matched := map[string][]string{}, map[string][]roster.Host{}
	var written, ids []string
	for _, source := range sources {
		if matched[source.target] == nil {
			hosts, err := in.hostsOf(ctx, c, source.target)
			if err != nil {
				return nil, err
			}
			matched[source.target] = hosts
		}
		for _, host := range matched[source.target] {
			if paths[host.ID] == nil {
				job.Hosts, ids = append(job.Hosts, host), append(ids, host.ID)
			}
			if !slices.Contains(paths[host.ID], source.path) {
				paths[host.ID] = append(paths[host.ID], source.path)
			}
		}
		written = append(written, source.target+":"+source.path)
	}
	job.Target = sources[0].target
	if len(matched) > 1 {
		slices.SortFunc(job.Hosts, func(a, b roster.Host) int { return strings.Compare(a.ID, b.ID) })
		job.Target, job.TargetType = strings.Join(slices.Sorted(slices.Values(ids)), ","), "list"
	}
	return filecopy.Fetch(c, paths, written, dest.path, options)
}
