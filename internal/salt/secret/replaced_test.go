package secret

import (
	"testing"

	"pinch/internal/lang/value"
)

func TestDiffHidesWhatASecretReplaces(t *testing.T) {
	s := setOf("new+word", "first of key\nkept in key", "a-long-prefix-that-both-share-NEW")
	for diff, want := range map[string]string{
		"--- \n+++ \n@@ -1,2 +1,2 @@\n-port=80\n-pw=\"old\";\n+port=81\n+pw=\"new+word\";\n": "--- \n+++ \n@@ -1,2 +1,2 @@\n-port=80\n-pw=\"" + Mask + "\";\n+port=81\n+pw=\"" + Mask + "\";\n",
		"-pw: old\n a\n b\n-gone\n c\n+pw: new+word\n":                                       "-pw: " + Mask + "\n a\n b\n-gone\n c\n+pw: " + Mask + "\n",
		"-old one\n+first of key\n kept in key\n-old three\n":                                "-" + Mask + "\n+" + Mask + "\n " + Mask + "\n-" + Mask + "\n",
		"@@ -1 +1 @@\n-o+ld+new+word":                                                        "@@ -1 +1 @@\n-" + Mask + "+" + Mask,
		"-a-long-prefix-that-both-share-old\n+a-long-prefix-that-both-share-NEW\n":           "-" + Mask + "\n+" + Mask + "\n",
		"-secret_old = x\r\n+renamed = new+word\r\n":                                         "-" + Mask + "\r\n+renamed = " + Mask + "\r\n",
		"-pw=old\n a\n b\n+pw = 'new+word'\n":                                                "-pw=" + Mask + "\n a\n b\n+pw = '" + Mask + "'\n",
		" pw = old\n port = 80\n+pw = new+word\n":                                            " pw = " + Mask + "\n port = 80\n+pw = " + Mask + "\n",
		"-a=1\n+a=2\n pw=new+word\n":                                                         "-a=1\n+a=2\n pw=" + Mask + "\n",
	} {
		if got := s.Text(diff); got != want {
			t.Errorf("got  %q\nwant %q", got, want)
		}
	}
}

func TestChangesHideWhatASecretReplaces(t *testing.T) {
	result := value.DictOf("comment", "from former to current", "changes", value.DictOf(
		"old", value.DictOf("word", "former", "port", 80), "new", value.DictOf("word", "current", "port", 81),
		"option", value.DictOf("before", "earlier", "after", "x current"), "added", value.DictOf("old", nil, "new", "current")))
	const want = "{'comment': 'from ********** to **********', 'changes': {'old': {'word': '**********', 'port': 80}, 'new': {'word': '**********', 'port': 81}, " +
		"'option': {'before': '**********', 'after': 'x **********'}, 'added': {'old': None, 'new': '**********'}}}"
	if got := value.Repr(setOf("current").Value(result)); got != want {
		t.Errorf("got %s", got)
	}
}

// The forms are those of the filters escape, tojson, regex_escape, yaml_dquote and urlencode, and of base64(1) for "u:", "me:" and "bob:" with the secret.
func TestSecretsThatAFilterHasEncoded(t *testing.T) {
	s := setOf("a&b <c>/d'e", `é"€ word`)
	for text, want := range map[string]string{
		"<pw>a&amp;b &lt;c&gt;/d&#39;e</pw>": "<pw>" + Mask + "</pw>",
		`"a\u0026b \u003cc\u003e/d\u0027e"`:  `"` + Mask + `"`,
		`^a\&b\ <c>/d'e$`:                    "^" + Mask + "$",
		`pw: "\xE9\"\u20AC word"`:            `pw: "` + Mask + `"`,
		`"é\"€ word"`:                        `"` + Mask + `"`,
		"pw=a%26b%20%3Cc%3E/d%27e":           "pw=" + Mask,
		"pw=a%26b%20%3Cc%3E%2Fd%27e":         "pw=" + Mask,
		"dTphJmIgPGM+L2QnZQ==":               "dTp" + Mask + "Q==",
		"bWU6YSZiIDxjPi9kJ2U=":               "bWU6" + Mask,
		"Ym9iOmEmYiA8Yz4vZCdl":               "Ym9iOm" + Mask + "",
	} {
		if got := s.Text(text); got != want {
			t.Errorf("got  %q\nwant %q", got, want)
		}
	}
}
