package route

import (
	"os"
	"path/filepath"

	"pinch/internal/platform/homedir"
)

// AgentOnly is Salt's value of priv for "no key file".
const AgentOnly = "agent-forwarding"

// DefaultKey is the key that Salt keeps for salt-ssh.
func (p *Planner) DefaultKey() string {
	home := homedir.ExpandLikeSSH("~/.ssh/id_rsa")
	if p.shared.Settings.UseHomeKey && FileExists(home) {
		return home
	}
	if dir := p.shared.Settings.PKIDir; dir != "" {
		return filepath.Join(dir, "ssh", "salt-ssh.rsa")
	}
	return ""
}

// FileExists reports whether there is a file at path.
func FileExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// KeyFiles returns the keys that were asked for, and those to try without being asked.
func (p *Planner) KeyFiles(r *Route) (named, usual []string) {
	named = r.Settings.Paths("identityfile")
	priv := r.Host.Priv
	if priv == AgentOnly {
		return named, nil
	}
	if priv != "" && priv != p.DefaultKey() {
		return append([]string{priv}, named...), nil
	}
	if FileExists(p.DefaultKey()) {
		named = append(named, p.DefaultKey())
	}
	if r.Settings.Get("identityfile") == "" {
		for _, kind := range []string{"ed25519", "ecdsa", "rsa", "ed25519_sk", "ecdsa_sk"} {
			usual = append(usual, homedir.ExpandLikeSSH("~/.ssh/id_"+kind))
		}
	}
	return named, usual
}
