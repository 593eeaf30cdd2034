package http

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"pinch/internal/platform/atomicfile"
)

const (
	lwpHeading     = "#LWP-Cookies-2.0"
	lwpTime        = "2006-01-02 15:04:05Z"
	mozillaHeading = "# Netscape HTTP Cookie File"
	mozillaFields  = 7
)

// A jar is an http.CookieJar that is kept in a file. A Domain that starts with a dot covers the names below it.
type jar struct {
	file      string
	isMozilla bool
	cookies   []http.Cookie
}

func openJar(file string, isMozilla bool) (*jar, error) {
	j := &jar{file: file, isMozilla: isMozilla}
	text, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return j, nil
	} else if err != nil {
		return nil, err
	}
	if len(text) > 0 && !strings.HasPrefix(string(text), j.heading()) {
		return nil, fmt.Errorf("%s is no cookie jar of this cookie_format: it does not start with %q", file, j.heading())
	}
	for line := range strings.Lines(string(text)) {
		parse := parseLWP
		if isMozilla {
			parse = parseMozilla
		}
		if c, ok := parse(strings.TrimRight(line, "\r\n")); ok {
			j.cookies = append(j.cookies, c)
		}
	}
	return j, nil
}

func (j *jar) heading() string {
	if j.isMozilla {
		return mozillaHeading
	}
	return lwpHeading
}

func parseMozilla(line string) (http.Cookie, bool) {
	fields := strings.Split(strings.TrimPrefix(line, "#HttpOnly_"), "\t")
	if len(fields) != mozillaFields || strings.HasPrefix(fields[0], "#") {
		return http.Cookie{}, false
	}
	c := http.Cookie{Domain: fields[0], Path: fields[2], Secure: fields[3] == "TRUE", Name: fields[5], Value: fields[6]}
	if seconds, _ := strconv.ParseInt(fields[4], 10, 64); seconds != 0 {
		c.Expires = time.Unix(seconds, 0)
	}
	return c, true
}

func parseLWP(line string) (c http.Cookie, ok bool) {
	line, ok = strings.CutPrefix(line, "Set-Cookie3: ")
	for i, field := range strings.Split(line, "; ") {
		key, text, _ := strings.Cut(field, "=")
		text = strings.Trim(text, `"`)
		switch {
		case i == 0:
			c.Name, c.Value = key, text
		case key == "domain":
			c.Domain = text
		case key == "path":
			c.Path = text
		case key == "secure":
			c.Secure = true
		case key == "expires":
			c.Expires, _ = time.Parse(lwpTime, text)
		}
	}
	return c, ok
}

func covers(domain, hostname string) bool {
	isWide := strings.HasPrefix(domain, ".") && net.ParseIP(hostname) == nil
	return hostname == strings.TrimPrefix(domain, ".") || (isWide && strings.HasSuffix(hostname, domain))
}

func hasExpired(c http.Cookie) bool { return !c.Expires.IsZero() && c.Expires.Before(time.Now()) }

// Cookies implements http.CookieJar.
func (j *jar) Cookies(u *url.URL) (sent []*http.Cookie) {
	for _, c := range j.cookies {
		onPath := strings.HasPrefix(u.Path+"/", strings.TrimSuffix(c.Path, "/")+"/")
		isSafe := !c.Secure || u.Scheme == "https"
		if covers(c.Domain, strings.ToLower(u.Hostname())) && onPath && isSafe && !hasExpired(c) {
			sent = append(sent, &http.Cookie{Name: c.Name, Value: c.Value})
		}
	}
	return sent
}

// SetCookies implements http.CookieJar.
func (j *jar) SetCookies(u *url.URL, received []*http.Cookie) {
	hostname := strings.ToLower(u.Hostname())
	for _, c := range received {
		// A name of one label, such as com, is not a site's own.
		if given := strings.ToLower(strings.TrimPrefix(c.Domain, ".")); strings.Contains(given, ".") {
			c.Domain = "." + given
		} else {
			c.Domain = hostname
		}
		if !covers(c.Domain, hostname) {
			continue
		}
		if !strings.HasPrefix(c.Path, "/") {
			c.Path = path.Dir(cmp.Or(u.Path, "/"))
		}
		if c.MaxAge != 0 {
			c.Expires = time.Now().Add(time.Duration(c.MaxAge) * time.Second)
		}
		j.cookies = slices.DeleteFunc(j.cookies, func(old http.Cookie) bool {
			return old.Name == c.Name && old.Domain == c.Domain && old.Path == c.Path
		})
		j.cookies = append(j.cookies, *c)
	}
}

// save leaves out the cookies that last only for a session, unless that is to go on.
func (j *jar) save(keepSession bool) error {
	lines := []string{j.heading()}
	for _, c := range j.cookies {
		switch {
		case hasExpired(c) || (c.Expires.IsZero() && !keepSession):
		case j.isMozilla:
			lines = append(lines, mozillaLine(c))
		default:
			lines = append(lines, lwpLine(c))
		}
	}
	return atomicfile.Edit(j.file, strings.NewReader(strings.Join(lines, "\n")+"\n"), 0o600)
}

func mozillaLine(c http.Cookie) string {
	word := func(yes bool) string { return strings.ToUpper(strconv.FormatBool(yes)) }
	expires := strconv.FormatInt(max(c.Expires.Unix(), 0), 10)
	return strings.Join([]string{c.Domain, word(strings.HasPrefix(c.Domain, ".")), c.Path, word(c.Secure), expires, c.Name, c.Value}, "\t")
}

func lwpLine(c http.Cookie) string {
	line := `Set-Cookie3: ` + c.Name + `="` + c.Value + `"; path="` + c.Path + `"; domain="` + c.Domain + `"; path_spec`
	if c.Secure {
		line += "; secure"
	}
	if c.Expires.IsZero() {
		return line + "; discard; version=0"
	}
	return line + `; expires="` + c.Expires.UTC().Format(lwpTime) + `"; version=0`
}
