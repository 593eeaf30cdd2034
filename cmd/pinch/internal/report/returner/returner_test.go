package returner

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"pinch/cmd/pinch/internal/report/result"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
)

func returnersOf(name string, settings ...value.Value) (Set, error) {
	return New(bind.Settings[Options](value.DictOf(settings...)), []string{name}, slog.New(slog.DiscardHandler))
}

func TestSettings(t *testing.T) {
	for _, suffix := range []value.Value{"T0/B0/X", "/services/T0/B0/X", slackBase + "T0/B0/X"} {
		set, err := returnersOf("slack_webhook", "slack_webhook.webhook", suffix)
		if err != nil || set[0].url != slackBase+"T0/B0/X" {
			t.Errorf("%s: %v, %v", suffix, set, err)
		}
	}
	for name, want := range map[string]string{"slack_webhook": "needs the setting slack_webhook.webhook", "webhook": "must be an https or http URL", "mysql": `"mysql" is not supported`} {
		if _, err := returnersOf(name, "webhook.url", "hook"); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestSlackMessage(t *testing.T) {
	var got []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		got = append(got, string(body))
		if r.URL.Path == "/moved" {
			http.Redirect(w, r, "/", http.StatusFound)
		}
	}))
	defer server.Close()
	send := func(path string, hosts result.Summaries) error {
		got = nil
		set, err := returnersOf("slack_webhook", "slack_webhook.webhook", server.URL+path)
		if err != nil {
			t.Fatal(err)
		}
		return set.Send(t.Context(), Report{JID: "1", Function: "state.apply", Target: "web*", Hosts: hosts})
	}

	err := send("/", result.Summaries{{ID: "a", Status: result.OK}, {ID: "b", Status: result.Failed, FailedStates: []string{"<!channel> & \"x\"\nc: ok"}}})
	want := `"text":"web* | Failed\nstate.apply (job 1): 1 ok, 1 failed\nb: failed: &lt;!channel&gt; &amp; \"x\"\\`
	if err != nil || len(got) != 1 || !strings.Contains(got[0], want) {
		t.Errorf("%v: %s", err, got)
	}

	var many result.Summaries
	for i := range 5000 {
		many = append(many, result.Summary{ID: fmt.Sprint("web", i), Status: result.Unreachable})
	}
	if err := send("/", many); err != nil || len(got[0]) > 2*maxSlackBytes || !strings.Contains(got[0], "more hosts") {
		t.Errorf("%v: %d bytes", err, len(got[0]))
	}
	if err := send("/moved", nil); !strings.Contains(fmt.Sprint(err), "302") || len(got) != 1 {
		t.Errorf("a redirect: %v", err)
	}
	server.Close()
	if err := send("/hidden", nil); err == nil || strings.Contains(err.Error(), "hidden") {
		t.Errorf("a server that is down: %v", err)
	}
}

func TestBusyWebhookIsAskedAgain(t *testing.T) {
	for _, c := range []struct {
		retryAfter       string
		refusals, wanted int32
		fails            bool
	}{{"0", 2, 3, false}, {"Mon, 02 Jan 2006 15:04:05 GMT", 1, 2, false}, {"0", 9, maxTries, true}, {"3600", 1, 1, true}} {
		var requests atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if requests.Add(1) <= c.refusals {
				w.Header().Set("Retry-After", c.retryAfter)
				w.WriteHeader(http.StatusTooManyRequests)
			}
		}))
		set, err := returnersOf("slack_webhook", "slack_webhook.webhook", server.URL)
		if err == nil {
			err = set.Send(t.Context(), Report{})
		}
		server.Close()
		if requests.Load() != c.wanted || (err != nil) != c.fails {
			t.Errorf("%+v: %d requests, %v", c, requests.Load(), err)
		}
	}
}
