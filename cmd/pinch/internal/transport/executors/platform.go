package executors

import (
	"debug/elf"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Platform is a system and processor, by Go's names.
type Platform struct{ OS, Arch string }

var processors = []struct {
	arch    string
	uname   []string
	machine elf.Machine
}{
	{"amd64", []string{"x86_64", "amd64"}, elf.EM_X86_64},
	{"arm64", []string{"aarch64", "arm64"}, elf.EM_AARCH64},
	{"arm", []string{"armv6l", "armv7l", "armv8l", "arm"}, elf.EM_ARM},
	{"386", []string{"i386", "i486", "i586", "i686"}, elf.EM_386},
	{"ppc64le", []string{"ppc64le"}, elf.EM_PPC64},
	{"s390x", []string{"s390x"}, elf.EM_S390},
	{"riscv64", []string{"riscv64"}, elf.EM_RISCV},
}

func platforms() []Platform {
	all := make([]Platform, len(processors))
	for i, p := range processors {
		all[i] = Platform{"linux", p.arch}
	}
	return all
}

func platformOf(uname string) (Platform, error) {
	system, machine, _ := strings.Cut(strings.TrimSpace(uname), " ")
	if system != "Linux" {
		return Platform{}, fmt.Errorf("the target's system is %q, and executors exist only for Linux; raw commands (-r) still work", uname)
	}
	for _, p := range processors {
		if slices.Contains(p.uname, machine) {
			return Platform{"linux", p.arch}, nil
		}
	}
	return Platform{}, fmt.Errorf("pinch has no executor for the processor %q; raw commands (-r) still work", machine)
}

// inspect reads a program's platform from its ELF header, and whether it needs a C library.
func inspect(path string) (_ Platform, dynamic bool, _ error) {
	f, err := elf.Open(path)
	if err != nil {
		return Platform{}, false, errors.New("is not a Linux program")
	}
	defer f.Close()
	dynamic = slices.ContainsFunc(f.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
	for _, p := range processors {
		if p.machine == f.Machine {
			return Platform{"linux", p.arch}, dynamic, nil
		}
	}
	return Platform{}, false, fmt.Errorf("is built for %v", f.Machine)
}
