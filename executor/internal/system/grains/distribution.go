package grains

import (
	"cmp"
	"encoding/binary"
	"io"
	"os"
	"strconv"
	"strings"

	"pinch/internal/lang/value"
)

// assignments reads the NAME=value lines of a file such as os-release.
func assignments(text string) map[string]string {
	fields := map[string]string{}
	for line := range strings.Lines(text) {
		name, text, ok := strings.Cut(strings.TrimSpace(line), "=")
		if !ok || strings.HasPrefix(name, "#") {
			continue
		}
		if len(text) > 1 && strings.ContainsAny(text[:1], `"'`) && text[0] == text[len(text)-1] {
			text = text[1 : len(text)-1]
		}
		for _, escaped := range []string{`"`, "$", "`", `\`} {
			text = strings.ReplaceAll(text, `\`+escaped, escaped)
		}
		fields[name] = strings.TrimSpace(text)
	}
	return fields
}

func inParentheses(text string) string {
	_, rest, _ := strings.Cut(text, "(")
	inside, _, _ := strings.Cut(rest, ")")
	return inside
}

// osName shortens a distribution's name to Salt's os grain.
func osName(fullName string) string {
	name := fullName
	for _, word := range []string{" GNU/Linux", " Linux", " linux"} {
		name = strings.ReplaceAll(name, word, "")
	}
	for _, known := range [][2]string{
		{"redhatenterprise", "RedHat"}, {"oracleserver", "OEL"}, {"linuxmint", "Mint"}, {"pop!_os", "Pop"}, {"amazonami", "Amazon"},
		{"scientific", "ScientificLinux"}, {"manjaro", "Manjaro"}, {"alibabacloud", "Alinux"}, {"univention", "Univention"},
		{"astra(orel)", "AstraLinuxCE"}, {"astra(smolensk)", "AstraLinuxSE"}, {"void", "Void"}, {"poky", "Poky"},
	} {
		if strings.HasPrefix(strings.ToLower(strings.ReplaceAll(name, " ", "")), known[0]) {
			return known[1]
		}
	}
	return name
}

// family goes by ID and ID_LIKE, which also serves derivatives that Salt does not know.
func family(release map[string]string, name string) string {
	for _, id := range strings.Fields(release["ID"] + " " + release["ID_LIKE"]) {
		switch id {
		case "debian", "ubuntu", "devuan", "deepin":
			return "Debian"
		case "rhel", "fedora", "centos", "amzn", "ol", "photon", "altlinux", "xenenterprise", "openEuler", "virtuozzo":
			return "RedHat"
		case "suse", "opensuse", "sles", "sled", "sles_sap":
			return "Suse"
		case "arch", "manjaro":
			return "Arch"
		case "gentoo", "funtoo":
			return "Gentoo"
		}
	}
	return name
}

func (c *collector) distribution() {
	release, lsb := assignments(c.read("/etc/os-release", "/usr/lib/os-release")), assignments(c.read("/etc/lsb-release"))
	for _, field := range []string{"ID", "RELEASE", "CODENAME", "DESCRIPTION"} {
		if text := lsb["DISTRIB_"+field]; text != "" {
			c.set("lsb_distrib_"+strings.ToLower(field), text)
		}
	}
	fullName := cmp.Or(release["NAME"], lsb["DISTRIB_ID"], "Linux")
	name := osName(fullName)
	version := c.lsbRelease(release, lsb["DISTRIB_ID"] != "")
	osFamily := family(release, name)
	if osFamily == "Suse" {
		name = "SUSE"
		if fullName == "openSUSE Leap" {
			fullName = "Leap"
		}
	}
	c.set("os_family", osFamily)
	c.describeOS(name, fullName, version)
}

// lsbRelease sets the codename and returns the version. As in Salt, os-release
// stands in for a missing lsb-release, and the result comes from that.
func (c *collector) lsbRelease(release map[string]string, hasLSB bool) string {
	if !hasLSB {
		for _, pair := range [][2]string{{"id", "NAME"}, {"release", "VERSION_ID"}, {"codename", "PRETTY_NAME"}, {"codename", "VERSION_CODENAME"}} {
			if text, ok := release[pair[1]]; ok {
				c.set("lsb_distrib_"+pair[0], text)
			}
		}
	}
	version, codename := cmp.Or(c.grains.StringAt("lsb_distrib_release"), release["VERSION_ID"]), c.grains.StringAt("lsb_distrib_codename")
	if cpe := strings.Split(release["CPE_NAME"], ":"); len(cpe) > 4 && cpe[2] == "opensuse" && !hasLSB {
		version = cpe[4]
		c.set("lsb_distrib_release", version)
	}
	if strings.HasPrefix(codename, "CentOS Linux") {
		// Its os-release has only the major version.
		c.grains.Delete("lsb_distrib_release")
		if _, rest, ok := strings.Cut(c.read("/etc/centos-release"), " release "); ok {
			version, _, _ = strings.Cut(rest, " ")
		}
	}
	if id := release["ID"]; (id == "rocky" || id == "almalinux") && inParentheses(codename) != "" {
		codename = inParentheses(codename)
		c.set("lsb_distrib_codename", codename)
	}
	_, stated := release["VERSION_CODENAME"]
	isUnknown := codename == "" && !stated
	if isUnknown || strings.Contains(codename, "Red Hat") {
		codename = inParentheses(release["VERSION"])
	}
	c.set("oscodename", codename)
	return version
}

func (c *collector) describeOS(name, fullName, version string) {
	c.set("os", name)
	c.set("osfullname", fullName)
	c.set("osrelease", version)
	if version == "" {
		return
	}
	var info value.Tuple
	for part := range strings.SplitSeq(version, ".") {
		if n, err := strconv.ParseUint(part, 10, 63); err == nil {
			info = append(info, int64(n))
		} else {
			info = append(info, part)
		}
	}
	c.set("osrelease_info", info)
	if major, ok := info[0].(int64); ok {
		c.set("osmajorrelease", major)
	}
	switch name {
	case "Debian", "Raspbian":
		c.set("osfinger", name+"-"+value.Str(info[0]))
	case "Ubuntu", "Pop":
		c.set("osfinger", fullName+"-"+version)
	default:
		c.set("osfinger", fullName+"-"+value.Str(info[0]))
	}
}

// architecture names the processor as the package manager does. For dpkg that
// is what dpkg itself was built for: a 64-bit kernel may run a 32-bit system.
func (c *collector) architecture() {
	arch := c.grains.StringAt("cpuarch")
	switch c.grains.StringAt("os_family") {
	case "Debian":
		arch = cmp.Or(debianArchitecture(c.path("/usr/bin/dpkg")), debianArchitecture(c.path("/proc/self/exe")), arch)
	case "RedHat", "Suse":
		arch = strings.Replace(arch, "armv7l", "armv7hl", 1)
	}
	c.set("osarch", arch)
}

// debianArchitecture reads the ELF header of program.
func debianArchitecture(program string) string {
	f, err := os.Open(program)
	if err != nil {
		return ""
	}
	defer f.Close()
	var header [40]byte
	if _, err := io.ReadFull(f, header[:]); err != nil || string(header[:4]) != "\x7fELF" {
		return ""
	}
	const bigEndian, hardFloat = 2, 0x400
	const x86, ppc64, s390, arm, amd64, arm64, riscv, loong = 3, 21, 22, 40, 62, 183, 243, 258
	var order binary.ByteOrder = binary.LittleEndian
	if header[5] == bigEndian {
		order = binary.BigEndian
	}
	switch machine := order.Uint16(header[18:]); {
	case machine == arm && order.Uint32(header[36:])&hardFloat != 0:
		return "armhf"
	case machine == ppc64 && order == binary.LittleEndian:
		return "ppc64el"
	default:
		return map[uint16]string{amd64: "amd64", arm64: "arm64", x86: "i386", arm: "armel",
			ppc64: "ppc64", s390: "s390x", riscv: "riscv64", loong: "loong64"}[machine]
	}
}
