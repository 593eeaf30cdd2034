package main

import (
	"regexp"
	"strings"
	"testing"

	"pinch/internal/lang/value"
	"pinch/internal/salt/yaml"
)

// previewFault says how the preview of a contract case disagrees with the run that followed, or "".
func previewFault(c, preview, run *value.Dict) string {
	runFailed, isExcused := run.At("result") == false, c.StringAt("unforeseen") != ""
	var wantResult value.Value // None is pending.
	switch {
	case isExcused && !runFailed:
		return "`unforeseen` is for a run that fails"
	case runFailed && !isExcused:
		wantResult = false
	case isUnchanged(run):
		wantResult = true
	}
	if preview.At("result") != wantResult {
		return "the preview's result is not " + value.Repr(wantResult)
	}
	if wantResult == false && !strings.Contains(preview.StringAt("comment"), c.StringAt("comment")) {
		return "the preview fails for another reason"
	}

	predicted, changed := preview.At("changes"), run.At("changes")
	onlySays := wantResult == nil && !value.Truth(predicted)
	switch {
	case onlySays && !c.Has("says"):
		return "the preview has no changes, and the case lacks `says`"
	case c.Has("says") && !fitsText(c.StringAt("says"), preview.StringAt("comment")):
		return "the preview's comment is not that of the case"
	case c.Has("predicts"):
		if !fitsPrediction(c.At("predicts"), predicted, changed) {
			return "the preview's changes are not those of the case"
		}
	case !onlySays && !value.Equal(predicted, changed):
		return "the preview's changes are not the run's"
	}
	return ""
}

// fitsPrediction reports whether predicted is all that want has, and no more. changed is the run's value at the same place.
func fitsPrediction(want, predicted, changed value.Value) bool {
	switch want := want.(type) {
	case string:
		if want == "SAME" {
			return value.Equal(predicted, changed)
		}
		if text, isText := predicted.(string); isText {
			return fitsText(want, text)
		}
		return want == "ANY" && value.TypeName(predicted) == "int"
	case *value.Dict:
		have, isDict := predicted.(*value.Dict)
		ofRun, _ := changed.(*value.Dict)
		for key, item := range want.All() {
			runLacksIt := item == "SAME" && !ofRun.Has(key)
			if !have.Has(key) || runLacksIt || !fitsPrediction(item, have.At(key), ofRun.At(key)) {
				return false
			}
		}
		return isDict && have.Len() == want.Len()
	case *value.List:
		have, isList := predicted.(*value.List)
		if !isList || len(have.Items) != len(want.Items) {
			return false
		}
		ofRun := make([]value.Value, len(have.Items))
		copy(ofRun, value.OneOrMany(changed))
		for i, item := range want.Items {
			if !fitsPrediction(item, have.Items[i], ofRun[i]) {
				return false
			}
		}
		return true
	}
	return value.Equal(want, predicted)
}

func fitsText(want, text string) bool {
	return regexp.MustCompile(`^` + strings.ReplaceAll(regexp.QuoteMeta(want), "ANY", `\S+`) + `$`).MatchString(text)
}

func TestFalsePreviewsAreFound(t *testing.T) {
	const (
		edited   = "{result: true, changes: {diff: +a, mode: {old: 644, new: 600}}}"
		failed   = "{result: false, changes: {}}"
		idle     = "{result: true, changes: {}}"
		ofRun    = "the preview's changes are not the run's"
		ofCase   = "the preview's changes are not those of the case"
		reshaped = "{predicts: {newfile: f, mode: SAME}}"
	)
	for _, c := range []struct{ contract, preview, run, want string }{
		{"{}", "{changes: {diff: +a, mode: {old: 644, new: 600}}}", edited, ""},
		{"{}", "{changes: {diff: +b, mode: {old: 644, new: 600}}}", edited, ofRun},
		{"{}", "{changes: {diff: +a, mode: {old: 640, new: 600}}}", edited, ofRun},
		{"{}", "{changes: {diff: +a}}", edited, ofRun},
		{"{}", "{changes: {diff: +a, mode: {old: 644, new: 600}, user: ann}}", edited, ofRun},
		{"{}", "{changes: {}}", edited, "the preview has no changes, and the case lacks `says`"},
		{"{}", idle, edited, "the preview's result is not None"},
		{"{}", failed, edited, "the preview's result is not None"},
		{"{}", "{changes: {diff: +a}}", idle, "the preview's result is not True"},
		{"{}", "{changes: {diff: +a}}", failed, "the preview's result is not False"},
		{"{comment: no user}", "{result: false, changes: {}, comment: no group}", failed, "the preview fails for another reason"},
		{"{unforeseen: why, predicts: {diff: +a}}", "{changes: {diff: +a}}", failed, ""},
		{"{unforeseen: why}", failed, failed, "the preview's result is not None"},
		{"{unforeseen: why}", idle, idle, "`unforeseen` is for a run that fails"},
		{reshaped, "{changes: {newfile: f, mode: {old: 644, new: 600}}}", edited, ""},
		{reshaped, "{changes: {newfile: g, mode: {old: 644, new: 600}}}", edited, ofCase},
		{reshaped, "{changes: {newfile: f, mode: {old: 644, new: 700}}}", edited, ofCase},
		{reshaped, "{changes: {newfile: f, mode: {old: 644, new: 600}, user: ann}}", edited, ofCase},
		{"{predicts: {user: SAME}}", "{changes: {user: null}}", edited, ofCase},
		{"{predicts: {new: [a]}}", "{changes: {new: [a, b]}}", edited, ofCase},
		{"{says: gid ANY is set}", "{changes: {}, comment: gid 7 is set}", edited, ""},
		{"{says: gid ANY is set}", "{changes: {}, comment: gid 7 is set to go}", edited, "the preview's comment is not that of the case"},
		{"{says: would}", "{changes: {diff: +b}, comment: would}", edited, ofRun},
	} {
		load := func(text string) *value.Dict {
			data, err := yaml.Load(text)
			if err != nil {
				t.Fatal(err)
			}
			return data.(*value.Dict)
		}
		if got := previewFault(load(c.contract), load(c.preview), load(c.run)); got != c.want {
			t.Errorf("case %s, preview %s, run %s: got %q, want %q", c.contract, c.preview, c.run, got, c.want)
		}
	}
}
