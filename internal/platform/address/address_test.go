package address

import (
	"fmt"
	"testing"
)

func TestParseEndpoint(t *testing.T) {
	for text, want := range map[string]string{
		"web": "{ web 0}", "me@web:22": "{me web 22}", "ssh://a@b@web": "{a@b web 0}", "::1": "{ ::1 0}", "[0::0001]:2222": "{ ::1 2222}",
		"::ffff:10.1.2.11": "{ 10.1.2.11 0}", "[::FFFF:a01:20b]": "{ 10.1.2.11 0}", "[fe80::1%eth0]:23": "{ fe80::1%eth0 23}", "[web]:23": "{ web 23}",
		"": "", "web:0": "", "web:x": "", "-oX": "", "a b": "", "a;b": "", "fe80::1%$(id)": "", "a:b:22": "", "web*": "",
	} {
		e, err := ParseEndpoint(text)
		if got := fmt.Sprint(e); (err != nil) != (want == "") || err == nil && got != want {
			t.Errorf("%q gave %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestParseSubnet(t *testing.T) {
	for text, want := range map[string]string{
		"10.1.2.3/24": "10.1.2.0/24", "::ffff:10.1.2.0/120": "10.1.2.0/24", "[::1]": "::1/128", "::ffff:10.1.2.3": "10.1.2.3/32", "10.0.0.0/33": "invalid Prefix",
	} {
		if got, _ := ParseSubnet(text); got.String() != want {
			t.Errorf("%q gave %s, want %s", text, got, want)
		}
	}
}
