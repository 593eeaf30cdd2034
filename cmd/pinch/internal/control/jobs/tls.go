package jobs

import (
	"crypto/tls"
	"crypto/x509"
	"strings"
)

// acceptCommonName makes verify-full with an sslrootcert work as in libpq, which takes the
// Common Name of a certificate without alternative names. PostgreSQL's manual makes such ones.
func acceptCommonName(config *tls.Config) {
	if config == nil || config.InsecureSkipVerify || config.RootCAs == nil {
		return
	}
	config.InsecureSkipVerify = true // The check below replaces Go's.
	config.VerifyConnection = func(state tls.ConnectionState) error {
		leaf := state.PeerCertificates[0]
		options := x509.VerifyOptions{Roots: config.RootCAs, DNSName: config.ServerName, Intermediates: x509.NewCertPool()}
		for _, cert := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(cert)
		}
		if len(leaf.DNSNames)+len(leaf.IPAddresses) == 0 && strings.EqualFold(leaf.Subject.CommonName, config.ServerName) {
			options.DNSName = ""
		}
		_, err := leaf.Verify(options)
		return err
	}
}
