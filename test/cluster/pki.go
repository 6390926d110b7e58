package cluster

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"
)

// credentialLifetime outlasts a cluster left running for manual use.
const credentialLifetime = 30 * 24 * time.Hour

// A Cert is a certificate, its key and its authority, each in PEM form.
type Cert struct {
	CA, Cert, Key []byte
}

// WriteDir writes ca.crt, tls.crt and tls.key to dir, as a mounted TLS Secret
// has them. It creates dir if need be.
func (c Cert) WriteDir(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(filepath.Join(dir, "ca.crt"), c.CA, 0o600),
		os.WriteFile(filepath.Join(dir, "tls.crt"), c.Cert, 0o600),
		os.WriteFile(filepath.Join(dir, "tls.key"), c.Key, 0o600),
	)
}

// IssueCert returns a certificate from the cluster's authority, good for a
// client and for a server on 127.0.0.1 or localhost.
func (c *Cluster) IssueCert(commonName string) (Cert, error) {
	return c.ca.issue(pkix.Name{CommonName: commonName})
}

// writeCert issues a certificate and returns the directory that holds it.
func (c *Cluster) writeCert(commonName string, hosts ...string) (dir string, err error) {
	cert, err := c.ca.issue(pkix.Name{CommonName: commonName}, hosts...)
	if err != nil {
		return "", err
	}
	dir = c.path("pki", commonName)
	return dir, cert.WriteDir(dir)
}

// An authority signs every certificate of one cluster.
type authority struct {
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
	pem  []byte
}

func newAuthority() (*authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := certTemplate(pkix.Name{CommonName: "Rouse test cluster"})
	template.IsCA = true
	template.KeyUsage |= x509.KeyUsageCertSign
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, fmt.Errorf("create certificate authority: %w", err)
	}
	cert, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	return &authority{cert: cert, key: key, pem: encodePEM("CERTIFICATE", der)}, nil
}

func (a *authority) issue(subject pkix.Name, hosts ...string) (Cert, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Cert{}, err
	}
	keyDER, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return Cert{}, err
	}
	template := certTemplate(subject)
	template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	template.IPAddresses = []net.IP{net.IPv4(127, 0, 0, 1)}
	template.DNSNames = append([]string{"localhost"}, hosts...)
	der, err := x509.CreateCertificate(rand.Reader, template, a.cert, key.Public(), a.key)
	if err != nil {
		return Cert{}, fmt.Errorf("issue certificate for %s: %w", subject, err)
	}
	return Cert{CA: a.pem, Cert: encodePEM("CERTIFICATE", der), Key: encodePEM("EC PRIVATE KEY", keyDER)}, nil
}

func certTemplate(subject pkix.Name) *x509.Certificate {
	now := time.Now()
	return &x509.Certificate{
		Subject:               subject,
		NotBefore:             now.Add(-time.Minute),
		NotAfter:              now.Add(credentialLifetime),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		BasicConstraintsValid: true,
	}
}

func encodePEM(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}
