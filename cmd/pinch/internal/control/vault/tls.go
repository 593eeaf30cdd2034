package vault

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"pinch/internal/platform/homedir"
)

// tlsFor follows the setting verify. Authorities that it names replace the system's.
func tlsFor(verify string) (*tls.Config, error) {
	switch strings.ToLower(verify) {
	case "", "true":
		return &tls.Config{}, nil
	case "false":
		return &tls.Config{InsecureSkipVerify: true}, nil
	}
	pem, source := []byte(verify), "its text"
	if !strings.Contains(verify, "-----BEGIN") {
		content, err := readAuthorities(homedir.ExpandLikeSSH(verify))
		if err != nil {
			return nil, err
		}
		pem, source = content, verify
	}
	authorities := x509.NewCertPool()
	if !authorities.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no certificate", source)
	}
	return &tls.Config{RootCAs: authorities}, nil
}

// readAuthorities reads a file, or all files of a folder.
func readAuthorities(path string) ([]byte, error) {
	entries, err := os.ReadDir(path)
	if err != nil {
		return os.ReadFile(path)
	}
	var all []byte
	for _, entry := range entries {
		if entry.IsDir() {
			continue
		}
		pem, err := os.ReadFile(filepath.Join(path, entry.Name()))
		if err != nil {
			return nil, err
		}
		all = append(append(all, pem...), '\n')
	}
	return all, nil
}
