package http

import (
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"testing"
)

func TestJar(t *testing.T) {
	for _, isMozilla := range []bool{false, true} {
		file := filepath.Join(t.TempDir(), "jar")
		j, err := openJar(file, isMozilla)
		if err != nil {
			t.Fatal(err)
		}
		j.SetCookies(&url.URL{Scheme: "https", Host: "a.example.test", Path: "/app/login"}, []*http.Cookie{
			{Name: "own", Value: "1", MaxAge: 600},
			{Name: "wide", Value: "2", Domain: "example.test", Path: "/", MaxAge: 600},
			{Name: "secure", Value: "3", Path: "/", Secure: true, MaxAge: 600},
			{Name: "foreign", Value: "4", Domain: "other.test", Path: "/", MaxAge: 600},
			{Name: "session", Value: "5", Path: "/"},
			{Name: "gone", Value: "6", Path: "/", MaxAge: 600},
			{Name: "gone", Path: "/", MaxAge: -1},
		})
		if err := j.save(false); err != nil {
			t.Fatal(err)
		}
		if j, err = openJar(file, isMozilla); err != nil {
			t.Fatal(err)
		}
		for address, want := range map[string]string{
			"https://a.example.test/app/x": "[own=1 wide=2 secure=3]",
			"http://a.example.test/apple":  "[wide=2]",
			"https://b.example.test/app":   "[wide=2]",
			"https://other.test/":          "[]",
		} {
			u, _ := url.Parse(address)
			if got := fmt.Sprint(j.Cookies(u)); got != want {
				t.Errorf("mozilla %t, %s: got %s, want %s", isMozilla, address, got, want)
			}
		}
		if _, err := openJar(file, !isMozilla); err == nil {
			t.Error("a jar of the other format would be overwritten")
		}
	}
}
