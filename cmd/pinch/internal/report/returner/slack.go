package returner

import (
	"fmt"
	"log/slog"
	"strings"

	"pinch/cmd/pinch/internal/report/output"
	"pinch/internal/lang/value"
)

const slackBase = "https://hooks.slack.com/services/"

// maxSlackBytes keeps a message to what people read, and well within what Slack takes.
const maxSlackBytes = 12_000

// slack holds the first line of a message.
type slack struct{ successTitle, failureTitle string }

func newSlack(options Options, log *slog.Logger) slack {
	const unsupported = " is not supported: the message is plain text that names the failed states"
	if value.Truth(options.SlackAuthorIcon) {
		log.Warn("slack_webhook.author_icon" + unsupported)
	}
	if value.Truth(options.SlackShowTasks) {
		log.Warn("slack_webhook.show_tasks" + unsupported)
	}
	return slack{value.Str(options.SlackSuccessTitle), value.Str(options.SlackFailureTitle)}
}

func (s slack) payload(r Report) any {
	job := r.JID
	if r.Shard != "" {
		job += ", shard " + r.Shard
	}
	title := s.failureTitle
	if r.succeeded() {
		title = s.successTitle
	}
	// The title is the user's own, and may mention a channel.
	text := strings.ReplaceAll(title, "{id}", slackEscape(r.Target)) +
		"\n" + slackEscape(fmt.Sprintf("%s (job %s): %s", r.Function, job, r.Hosts))
	unlisted := 0
	for _, h := range r.Hosts {
		if h.Succeeded() {
			continue
		}
		line := h.ID + ": " + string(h.Status)
		if len(h.FailedStates) > 0 {
			line += ": " + strings.Join(h.FailedStates, ", ")
		}
		if more := h.States.Failed - len(h.FailedStates); more > 0 && len(h.FailedStates) > 0 {
			line += fmt.Sprintf(" and %d more", more)
		}
		if len(text) < maxSlackBytes {
			text += "\n" + slackEscape(line)
		} else {
			unlisted++
		}
	}
	if unlisted > 0 {
		text += fmt.Sprintf("\nand %d more hosts", unlisted)
	}
	return map[string]any{"text": text, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false}
}

// slackEscape encodes the three characters with which Slack writes mentions and links, and only those.
func slackEscape(text string) string {
	return strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(output.EscapeLine(text))
}
