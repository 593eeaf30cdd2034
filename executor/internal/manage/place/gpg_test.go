package place

import (
	"strings"
	"testing"

	"pinch/executor/internal/system/proc"
)

func TestStatusOfGPG(t *testing.T) {
	const valid = "VALIDSIG 5B 2024-01-01 1704067200 0 4 0 22 8 00 AA"
	for _, c := range []struct {
		status   string
		retcode  int
		signer   string
		complain string
	}{
		{"NEWSIG;GOODSIG 5B ann;" + valid, 0, "aa", ""},
		{"GOODSIG 5B ann;NOTATION_NAME x;" + valid, 0, "5B", ""},
		{"GOODSIG 5B ann;" + valid, 0, "A", "signed_by_any"},
		{"GOODSIG 5B ann;" + valid, 2, "", "gpg"},
		{"GOODSIG 5B ann;" + valid + ";ERRSIG CC;NO_PUBKEY CC", 2, "AA", ""},
		{"GOODSIG 5B ann;" + valid + ";ERRSIG CC;NO_PUBKEY CC", -9, "AA", "gpg"},
		{"GOODSIG 5B ann;" + valid + ";NEWSIG;BADSIG CC bob", 1, "AA", "is bad"},
		{"GOODSIG 5B ann;" + valid + ";ERROR proc_pkt.plaintext 89_BAD_DATA", 0, "", "proc_pkt"},
		{"GOODSIG CC bob;NEWSIG;EXPSIG 5B ann;" + valid, 0, "", "has expired"},
		{"PLAINTEXT 62 0", 0, "", "No signature is valid"},
	} {
		status := "[GNUPG:] " + strings.ReplaceAll(c.status, ";", "\n[GNUPG:] ") + "\n"
		err := Signing{SignedByAny: c.signer}.judge(proc.Result{Stdout: status, Retcode: c.retcode})
		if (err == nil) != (c.complain == "") || (err != nil && !strings.Contains(err.Error(), c.complain)) {
			t.Errorf("%s, status %d: got %v, want %q", c.status, c.retcode, err, c.complain)
		}
	}
}
