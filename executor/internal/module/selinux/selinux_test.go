package selinux

import (
	"testing"

	"pinch/internal/lang/value"
)

func TestParsers(t *testing.T) {
	const ports = `http_cache_port_t              tcp      3128, 8080, 8118, 10001-10010
http_cache_port_t              udp      3130
http_port_t                    tcp      80, 443, 488, 8008, 8009, 8443, 8448
`
	const contexts = `/a                                                 directory          system_u:object_r:etc_t:s0 
/a b                                               all files          system_u:object_r:tmp_t:s0:c0.c3 
/a/.*                                              all files          <<None>>
/a = /usr
`
	for want, got := range map[string]value.Value{
		"{'aide_mmap_files': {'State': 'on', 'Default': 'off', 'Description': 'Allow aide to mmap files'}}": parseBooleans(
			"aide_mmap_files                (on   ,  off)  Allow aide to mmap files\n"),
		"{'acct': {'Enabled': True, 'Version': None}, 'app': {'Enabled': False, 'Version': None}}": parseModules(
			"100 acct             pp         \n400 app              cil disabled\n"),
		"{'/a from b': {'old': {'sel_type': 'tmp_t'}, 'new': {'sel_type': 'etc_t'}}}": parseRelabels(
			"Would relabel /a from b from user_u:object_r:tmp_t:s0 to user_u:object_r:etc_t:s0\n"),
		"['http_port_t', 0]": value.ListOf[value.Value](
			portPolicy{Protocol: "tcp", Port: "80"}.find(ports)[0].At("sel_type"), int64(len(portPolicy{Protocol: "tcp", Port: "3130"}.find(ports)))),
		"['etc_t', None, 's0:c0.c3', '<<none>>']": value.ListOf(
			fcontext{Name: "/a"}.find(contexts).At("sel_type"), fcontext{Name: "/a", FileType: "a"}.find(contexts).At("sel_type"),
			fcontext{Name: "/a b"}.find(contexts).At("sel_level"), fcontext{Name: "/a/.*"}.find(contexts).At("sel_type")),
	} {
		if value.Repr(got) != want {
			t.Errorf("got %s, want %s", value.Repr(got), want)
		}
	}
}
