// Package returner tells webhooks how a job went, in one POST each. It touches only the URLs that the settings name.
package returner

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"pinch/cmd/pinch/internal/report/result"
	"pinch/internal/base/suggest"
	"pinch/internal/lang/value"
)

// Limits on the exchange with a webhook.
const (
	postTimeout    = 20 * time.Second
	maxAnswerBytes = 200
	// A webhook that is busy is asked this often in all, and waited for this long; after an interrupt, briefly.
	maxTries         = 4
	maxWait          = time.Minute
	maxWaitIfStopped = 5 * time.Second
)

// Report is a finished job. It holds no arguments and no output, which may be secret.
type Report struct {
	JID, Function, Target string
	Shard                 string // I/N, or empty.
	Hosts                 result.Summaries
	// ChangesFail says that the job ran under --fail-on-changes.
	ChangesFail bool
}

func (r Report) succeeded() bool {
	drifted := r.ChangesFail && len(r.Hosts.With(result.Changed)) > 0
	return r.Hosts.Succeeded() && !drifted
}

// Options are the returners' settings.
type Options struct {
	WebhookURL value.Value `setting:"webhook.url"`

	SlackURL          value.Value `setting:"slack_webhook.webhook"`
	SlackSuccessTitle value.Value `setting:"slack_webhook.success_title" default:"{id} | Succeeded"`
	SlackFailureTitle value.Value `setting:"slack_webhook.failure_title" default:"{id} | Failed"`
	SlackAuthorIcon   value.Value `setting:"slack_webhook.author_icon"`
	SlackShowTasks    value.Value `setting:"slack_webhook.show_tasks"`
}

type hook struct {
	name, url string
	payload   func(Report) any
}

// Set is the returners of a job.
type Set []hook

// New checks the settings of the named returners, so that a fault shows before the job runs.
func New(options Options, names []string, log *slog.Logger) (Set, error) {
	var set Set
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		h, key, base := hook{name: name}, "", ""
		var given value.Value
		switch name {
		case "":
			continue
		case "slack_webhook":
			h.payload, given = newSlack(options, log).payload, options.SlackURL
			key, base = "slack_webhook.webhook", slackBase
		case "webhook":
			h.payload, given, key = plainPayload, options.WebhookURL, "webhook.url"
		default:
			return nil, fmt.Errorf("the returner %q is not supported; there are slack_webhook, webhook and, over SSH, pgjsonb%s",
				name, suggest.Hint(name, slices.Values([]string{"slack_webhook", "webhook"})))
		}
		if !value.Truth(given) {
			return nil, fmt.Errorf("the returner %s needs the setting %s", name, key)
		}
		root, _ := url.Parse(base)
		u, err := root.Parse(value.Str(given))
		isWebURL := err == nil && u.Host != "" && (u.Scheme == "https" || u.Scheme == "http")
		if !isWebURL {
			return nil, fmt.Errorf("%s must be an https or http URL", key) // The URL is a secret, and is never quoted.
		}
		h.url = u.String()
		set = append(set, h)
	}
	return set, nil
}

// Send posts the report to each returner, also after an interrupt, and returns the faults of all.
func (s Set) Send(ctx context.Context, report Report) error {
	var faults []error
	for _, h := range s {
		if err := h.deliver(ctx, report); err != nil {
			faults = append(faults, fmt.Errorf("the returner %s was not told of job %s: %w", h.name, report.JID, err))
		}
	}
	return errors.Join(faults...)
}

// A busyError is an answer that asks for the same request later.
type busyError struct {
	error
	wait time.Duration
}

func (h hook) deliver(ctx context.Context, report Report) error {
	var waited time.Duration
	for try := 1; ; try++ {
		err := h.post(context.WithoutCancel(ctx), report)
		busy, isBusy := errors.AsType[busyError](err)
		limit := maxWait
		if ctx.Err() != nil {
			limit = maxWaitIfStopped
		}
		if !isBusy || try == maxTries || waited+busy.wait > limit {
			return err
		}
		waited += busy.wait
		time.Sleep(busy.wait)
	}
}

// retryAfter reads the header of that name, which holds seconds or a date.
func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(header); err == nil {
		return max(time.Until(date), 0)
	}
	return time.Second
}

func (h hook) post(ctx context.Context, report Report) error {
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(h.payload(report)); err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, h.url, &body)
	if err != nil {
		return withoutURL(err)
	}
	request.Header.Set("Content-Type", "application/json")
	// A redirect would turn the POST into a GET, whose success means nothing.
	client := http.Client{Timeout: postTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 == 2 {
		return nil
	}
	answer, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	err = fmt.Errorf("it answered %s: %q", response.Status, strings.TrimSpace(string(answer)))
	after := response.Header.Get("Retry-After")
	willBeBack := response.StatusCode == http.StatusServiceUnavailable && after != ""
	if response.StatusCode == http.StatusTooManyRequests || willBeBack {
		return busyError{err, retryAfter(after)}
	}
	return err
}

func withoutURL(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}

func plainPayload(r Report) any {
	hosts, counts := map[string]any{}, map[result.Status]int{}
	for _, status := range result.Statuses() {
		counts[status] = len(r.Hosts.With(status))
	}
	for _, h := range r.Hosts {
		hosts[h.ID] = map[string]any{
			"status": h.Status, "retcode": h.Retcode, "duration": h.Duration.Round(time.Millisecond).Seconds(),
			"ok": h.States.OK, "changed": h.States.Changed, "failed": h.States.Failed, "failed_states": append([]string{}, h.FailedStates...),
		}
	}
	payload := map[string]any{"jid": r.JID, "fun": r.Function, "tgt": r.Target, "success": r.succeeded(), "counts": counts, "hosts": hosts}
	if r.Shard != "" {
		payload["shard"] = r.Shard
	}
	return payload
}
