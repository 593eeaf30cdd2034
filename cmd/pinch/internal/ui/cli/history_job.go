package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"pinch/cmd/pinch/internal/control/jobs"
	"pinch/cmd/pinch/internal/control/runner"
	"pinch/cmd/pinch/internal/report/output"
	"pinch/internal/lang/value"
)

// isJobID also takes one of Salt's that ends in a process ID, as they do under unique_jid.
func isJobID(word string) bool {
	digits, process, hasProcess := strings.Cut(word, "_")
	return jobs.ValidID(digits) && (!hasProcess || process != "" && strings.Trim(process, "0123456789") == "")
}

// showJob prints a job's facts, and then its results as jobs.lookup_jid does.
func (in *invocation) showJob(ctx context.Context, env runner.Env, jid string) error {
	if !isJobID(jid) {
		return withHint(usageErrorf("%q is no job ID, which has 20 digits", jid), historyHint(jid))
	}
	format := in.settings.Output.Value
	if format != "" && !slices.Contains(output.Names(), format) {
		return usageErrorf("pinch history shows a job as %s, not as %q", strings.Join(output.Names(), ", "), format)
	}
	answer, err := runner.Lookup(ctx, env, jid)
	if err != nil {
		return err
	}
	// Other programs read these formats, and have no use for the facts.
	if slices.Contains([]string{"junit", "markdown", "html", "raw", "newline_values_only", "quiet"}, format) {
		return in.printAnswer(ctx, env, answer, nil)
	}
	job := *answer.Job
	steps, err := runner.StepsOf(ctx, env, job)
	if err != nil {
		return err
	}
	if isData(format) {
		return in.show(in.config.Secrets().Value(wholeJobData(job, steps, answer.Data)))
	}
	if err := in.printText(in.config.Secrets().Text(jobFacts(job, steps))); err != nil || job.Returns.Len() == 0 {
		return err
	}
	in.settings.Append, answer.Note = true, "" // The facts have said it.
	return in.printAnswer(ctx, env, answer, nil)
}

func wholeJobData(job jobs.Job, steps []jobs.Summary, returns value.Value) *value.Dict {
	args, _ := job.Args()
	checkouts := value.NewList()
	for _, c := range job.Checkouts() {
		checkouts.Append(c.Fields())
	}
	data := jobData(job.Summary())
	data.Update(value.DictOf(
		"target_type", job.Load.At("tgt_type"), "arguments", value.ListOf(args.Positional...), "keywords", args.Keywords, "settings", job.Settings().Copy(),
		"plan", job.Settings().At(jobs.PlanSetting), "plan_id", job.Settings().At(jobs.PlanIDSetting),
		"checkouts", checkouts, "commits", job.Commits(), "steps", jobsData(steps), "returns", returns,
	))
	return data
}

// jobFacts has a line for each thing that there is to say, and ends with an empty one.
func jobFacts(job jobs.Job, steps []jobs.Summary) string {
	var rows [][]string
	add := func(label, text string) {
		if text != "" && text != emptyTableCell {
			rows = append(rows, []string{label + ":", oneLine(text)})
		}
	}
	s := job.Summary()
	add("Job", s.JID)
	add("Time (UTC)", timeText(s.Started))
	add("User", s.User)
	add("Function", s.Function)
	add("Arguments", argumentsText(job))
	add("Target", s.Target+inBrackets(job.Load.StringAt("tgt_type")))
	add("Outcome", s.Outcome())
	add("Stopped by", s.StoppedBy)
	add("Failed on", strings.Join(s.Failed, ", "))
	add("No return from", strings.Join(s.Missing, ", "))
	if !s.IsPreview() {
		add("Previewed on", strings.Join(s.Previewed, ", "))
	}
	add("Duration", durationText(s.Duration))
	add("Commit", commitText(s, len(s.Commit)))
	for _, c := range job.Checkouts() {
		add("Checkout", strings.TrimSpace(c.Path+" "+c.Commit)+inBrackets(strings.TrimSuffix(string(c.State)+": "+c.Reason, ": ")))
	}
	for _, item := range job.Commits().Items {
		used, _ := item.(*value.Dict)
		add("Remote", fmt.Sprintf("%s %s %s (%s, %s)", used.StringAt("remote"), used.StringAt("ref"), used.StringAt("commit"), used.StringAt("use"), used.StringAt("env")))
	}
	settings := job.Settings().Copy()
	plan, _ := settings.Delete(jobs.PlanSetting)
	planID, _ := settings.Delete(jobs.PlanIDSetting)
	add("Plan", strings.TrimSpace(listText(plan)+inBrackets(listText(planID))))
	add("Settings", settingsText(settings))
	if s.Parent != "" {
		add("Parent", s.Parent+inBrackets("step "+s.Step))
	}
	return aligned(rows) + stepsTable(steps) + "\n"
}

func inBrackets(text string) string {
	if text == "" {
		return ""
	}
	return " (" + text + ")"
}

func listText(v value.Value) string { return strings.Join(value.Strings(value.OneOrMany(v)), ",") }

func argumentsText(job jobs.Job) string {
	args, _ := job.Args()
	var words []string
	for _, arg := range args.Positional {
		words = append(words, wordText(arg))
	}
	for name, arg := range args.Keywords.All() {
		words = append(words, value.Str(name)+"="+wordText(arg))
	}
	if job.IsRedacted() {
		words = append(words, "(some are withheld)")
	}
	return strings.Join(words, " ")
}

// wordText quotes a text that would not be read as one word.
func wordText(v value.Value) string {
	if text, isText := v.(string); isText && text != "" && !strings.ContainsAny(text, " \t\n") {
		return text
	}
	return value.Repr(v)
}

func settingsText(settings *value.Dict) string {
	var words []string
	for name, v := range settings.All() {
		if value.Truth(v) {
			words = append(words, value.Str(name)+"="+listText(v))
		}
	}
	slices.Sort(words) // A database does not keep their order.
	return strings.Join(words, " ")
}

func stepsTable(steps []jobs.Summary) string {
	if len(steps) == 0 {
		return ""
	}
	rows := [][]string{{"STEP", "ID", "FUNCTION", "TARGET", "OUTCOME", "DURATION"}}
	for _, s := range steps {
		rows = append(rows, []string{cell(s.Step), cell(s.JID), cell(s.Function), cell(s.Target), s.Outcome(), durationText(s.Duration)})
	}
	return "\n" + aligned(rows)
}
