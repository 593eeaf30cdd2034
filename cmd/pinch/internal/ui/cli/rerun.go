package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"pinch/cmd/pinch/internal/control/config"
	"pinch/cmd/pinch/internal/control/controller"
	"pinch/cmd/pinch/internal/control/jobs"
	"pinch/cmd/pinch/internal/control/rollout"
	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
	"pinch/internal/salt/bind"
	"pinch/roster"
)

// lastJob is the value of --rerun-failed when it has no ID.
const lastJob = "last"

// searchedJobs is how far back a job with failures is looked for.
const searchedJobs = 50

// A rerun is the job that --rerun-failed names.
type rerun struct {
	jobs.Job
	store jobs.Reader
	// before are the jobs before it, if it was taken for being the last.
	before []jobs.Job
}

// earlierJob reads the job that --rerun-failed names, and takes over its settings.
func (in *invocation) earlierJob(ctx context.Context) (*rerun, error) {
	store, err := jobs.Open(in.history(), "")
	if err != nil {
		return nil, err
	}
	r, jid := &rerun{store: store}, string(in.settings.RerunFailed.Value)
	if jid == lastJob {
		list, err := in.repeatableJobs(ctx, store)
		if err != nil {
			return nil, err
		}
		jid, r.before = list[len(list)-1].JID, list[:len(list)-1]
	}
	r.Job, err = store.Job(ctx, jid, jobs.Verdicts)
	if err == nil {
		err = refuseOrchestrated(r.Job)
	}
	if err == nil && r.Running {
		err = errors.New("the job is still running")
	}
	if err == nil && len(r.Failed()) > 0 {
		err = in.repeatSettings(r.Job)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", jid, err)
	}
	return r, nil
}

// refuseOrchestrated keeps a step from being run without those around it, such as the one that drains its host.
func refuseOrchestrated(job jobs.Job) error {
	if step := job.Step(); step.Parent != "" {
		return fmt.Errorf("this is the step %q of the orchestration %s, and may be unsafe alone\nhint: run the whole again, with pinch run", step.ID, step.Parent)
	}
	if runner, ok := strings.CutPrefix(job.Function(), jobs.RunnerPrefix); ok {
		return fmt.Errorf("this is the runner %s, and no job on hosts\nhint: run it again, with pinch run", runner)
	}
	return nil
}

func (in *invocation) repeatableJobs(ctx context.Context, store jobs.Reader) ([]jobs.Job, error) {
	if !in.history().Enabled {
		return nil, errors.New("job_cache is off, so the last job is not known")
	}
	list, err := store.List(ctx)
	// The job that another shard of this run has just begun is not the last one.
	own := string(config.Read[rollout.Options](in.config).JID)
	list = slices.DeleteFunc(list, func(job jobs.Job) bool {
		return job.JID == own || strings.HasPrefix(job.Function(), jobs.RunnerPrefix)
	})
	if err == nil && len(list) == 0 {
		err = errors.New("the history has no job")
	}
	return list, err
}

func (in *invocation) repeatSettings(earlier jobs.Job) error {
	if err := in.stayPreview(earlier); err != nil {
		return err
	}
	if earlier.Settings() == nil {
		in.log.Warn("job " + earlier.JID + " does not record its batches, limits and roster, so those of this command hold")
		return nil
	}
	changed, err := rollout.Repeat(in.config, earlier.Settings())
	if len(changed) > 0 {
		in.notef("as in job %s: %s", earlier.JID, strings.Join(changed, ", "))
	}
	return err
}

// testKeywords are the spellings of test that the state functions take.
var testKeywords = []string{"test", "Test", "TEST"}

func isPreview(function string, args value.Args) bool {
	return function == "state.test" || slices.ContainsFunc(testKeywords, func(keyword string) bool {
		return bind.Truth(args.Keywords.At(keyword))
	})
}

// stayPreview keeps a function that is given anew from applying what the job only previewed. Its own test=False still wins.
func (in *invocation) stayPreview(earlier jobs.Job) error {
	args, _ := earlier.Args()
	wasPreview := isPreview(earlier.Function(), args)
	if !wasPreview || !strings.HasPrefix(earlier.Function(), "state.") {
		return nil
	}
	in.notef("job %s was a preview, so states are only previewed, unless test=False is given", earlier.JID)
	return rollout.PreviewOnly(in.config)
}

// noteLatestFailure is for the user who repaired a host with another job, and means the one before.
func (in *invocation) noteLatestFailure(ctx context.Context, earlier *rerun) error {
	for _, listed := range slices.Backward(earlier.before[max(len(earlier.before)-searchedJobs, 0):]) {
		job, err := earlier.store.Job(ctx, listed.JID, jobs.Verdicts)
		if err != nil && !errors.Is(err, jobs.ErrNotFound) {
			return err
		}
		if failed := len(job.Failed()); failed > 0 && !job.Running && job.Step().Parent == "" && !wire.IsCopy(job.Function()) {
			in.notef("the latest job with failures is %s (%s), on %d of its hosts; to run those again: --rerun-failed %[1]s", job.JID, job.Function(), failed)
			break
		}
	}
	return nil
}

// describeRerun fills a job in from an earlier one. The command line may leave out the target, the function, or both.
func (in *invocation) describeRerun(ctx context.Context, c *controller.Controller, earlier *rerun, job *rollout.Job) (err error) {
	failed := earlier.Failed()
	words := in.words
	if len(words) > 0 && in.startsWithTarget(ctx, c) {
		job.Hosts, err = in.matchHosts(ctx, c)
		words = words[1:]
	} else {
		var missing string
		if job.Hosts, missing, err = listedHosts(ctx, c, failed); missing != "" {
			err = fmt.Errorf("--rerun-failed: %s is not in the roster\nhint: name a target too, and its failed hosts are run", missing)
		}
	}
	if err != nil {
		return err
	}
	job.Hosts = slices.DeleteFunc(job.Hosts, func(host roster.Host) bool { return !slices.Contains(failed, host.ID) })
	var ids []string
	for _, host := range job.Hosts {
		ids = append(ids, host.ID)
	}
	job.Target, job.TargetType = strings.Join(ids, ","), "list"
	if len(words) > 0 {
		job.Request, err = in.sshRequest(words)
	} else if len(ids) > 0 {
		job.Request, err = repeat(earlier.Job)
	}
	if err != nil {
		return err
	}
	return in.noteRerun(ctx, earlier, len(ids))
}

// noteRerun says how many hosts will be run again.
func (in *invocation) noteRerun(ctx context.Context, earlier *rerun, again int) error {
	if failed := len(earlier.Failed()); failed > 0 {
		in.notef("job %s (%s) did not succeed on %d of its hosts; %d will be run again", earlier.JID, earlier.Function(), failed, again)
		return nil
	}
	in.notef("job %s (%s) succeeded on all its hosts; 0 will be run again", earlier.JID, earlier.Function())
	return in.noteLatestFailure(ctx, earlier)
}

// startsWithTarget tells a target from a function. A word that could be either is a target if it selects a host.
func (in *invocation) startsWithTarget(ctx context.Context, c *controller.Controller) bool {
	word := in.words[0]
	mayBeFunction := in.settings.RawShell || controller.IsFunctionName(word)
	if in.settings.TargetType != "" || !mayBeFunction {
		return true
	}
	hosts, _ := c.MatchListed(ctx, word, "glob") // A faulty roster is reported by the next look at it.
	return len(hosts) > 0
}

// listedHosts never takes an ID that has left the roster for a host name. missing is the first such.
func listedHosts(ctx context.Context, c *controller.Controller, ids []string) (hosts []roster.Host, missing string, err error) {
	if len(ids) == 0 {
		return nil, "", nil
	}
	if hosts, err = c.MatchListed(ctx, strings.Join(ids, ","), "list"); err != nil {
		return nil, "", err
	}
	for _, id := range ids {
		if !hasHost(hosts, id) {
			return nil, id, nil
		}
	}
	return hosts, "", nil
}

func hasHost(hosts []roster.Host, id string) bool {
	return slices.ContainsFunc(hosts, func(host roster.Host) bool { return host.ID == id })
}

func repeat(earlier jobs.Job) (controller.Request, error) {
	if wire.IsCopy(earlier.Function()) {
		return controller.Request{}, usageErrorf("job %s is a copy\nhint: run its pinch cp again, which skips what is already there", earlier.JID)
	}
	args, whole := earlier.Args()
	if !whole {
		return controller.Request{}, usageErrorf("the history does not hold all arguments of job %s, such as pillar and passwords; "+
			"give the function and its arguments again", earlier.JID)
	}
	if earlier.Function() == controller.RawFunction {
		return controller.Request{Function: controller.RawFunction, Raw: strings.Join(value.Strings(args.Positional), " ")}, nil
	}
	return controller.Request{Function: earlier.Function(), Args: args}, nil
}
