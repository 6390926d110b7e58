// Package certs makes TLS configurations whose certificates can be reloaded.
package certs

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
)

// Files names PEM files. Any may be empty.
type Files struct {
	Cert, Key string
	// CA holds the authorities that the other end's certificate must come from.
	CA string
}

// Paths returns the files that are named.
func (f Files) Paths() []string {
	return slices.DeleteFunc([]string{f.Cert, f.Key, f.CA}, func(path string) bool { return path == "" })
}

// A Store holds what was last loaded from its files.
type Store struct {
	Files  Files
	loaded atomic.Pointer[material]
}

type material struct {
	certs []tls.Certificate
	pool  *x509.CertPool
}

// Load reads the files. On an error the store stays as it was.
func (s *Store) Load() error {
	var m material
	if s.Files.Cert != "" {
		cert, err := tls.LoadX509KeyPair(s.Files.Cert, s.Files.Key)
		if err != nil {
			return fmt.Errorf("%s and %s: %w", s.Files.Cert, s.Files.Key, err)
		}
		m.certs = []tls.Certificate{cert}
	}
	if s.Files.CA != "" {
		pem, err := os.ReadFile(s.Files.CA)
		if err != nil {
			return err
		}
		if m.pool = x509.NewCertPool(); !m.pool.AppendCertsFromPEM(pem) {
			return fmt.Errorf("%s: holds no PEM certificate", s.Files.CA)
		}
	}
	s.loaded.Store(&m)
	return nil
}

// Server returns a configuration that follows later loads. With a CA, it
// requires a certificate of every client.
func (s *Store) Server(protocols ...string) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS12,
		NextProtos: protocols,
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
			m := s.loaded.Load()
			config := &tls.Config{MinVersion: tls.VersionTLS12, NextProtos: protocols, Certificates: m.certs}
			if m.pool != nil {
				config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, m.pool
			}
			return config, nil
		},
	}
}

// Client returns a configuration for one connection, as of the last load.
func (s *Store) Client() *tls.Config {
	m := s.loaded.Load()
	return &tls.Config{MinVersion: tls.VersionTLS12, Certificates: m.certs, RootCAs: m.pool}
}
