// Package authority issues and revokes the credentials of one service. Its files are in
// the data directory, and it works whether the service is up or down.
//
//	tls/authority.pem      the authority's certificate and private key
//	tls/credentials.json   the ledger: every credential issued, and which are revoked
//	tls/applied            empty; a running service's lock on it says which revocations it has applied
package authority

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/stint/stint/eventlog/disk"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/remote"
)

const (
	dirName       = "tls"
	authorityName = "authority.pem"
	ledgerName    = "credentials.json"
	appliedName   = "applied"

	// clockSlack lets a machine whose clock is behind accept a new certificate.
	clockSlack = 24 * time.Hour
	// lifetime outlasts any credential.
	lifetime = 2 * protocol.MaxDuration
)

// Authority is a service's own certificate authority.
type Authority struct {
	dir  string
	root tls.Certificate
}

// Open reads a data directory's authority. If there is none, the error is not_found.
func Open(dataDir string) (*Authority, error) {
	a := &Authority{dir: filepath.Join(dataDir, dirName)}
	path := filepath.Join(a.dir, authorityName)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, protocol.Errorf(protocol.NotFound, "%s has no certificate authority; `stint cert init` makes one", dataDir)
	}
	if err != nil {
		return nil, err
	}
	if a.root, err = tls.X509KeyPair(text, text); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return a, nil
}

// Ensure is Open, but makes the authority if there is none.
func Ensure(dataDir string) (a *Authority, made bool, err error) {
	if a, err = Open(dataDir); !errors.Is(err, protocol.NotFound) {
		return a, false, err
	}
	dir := filepath.Join(dataDir, dirName)
	if err := checkOwner(dataDir); err != nil {
		return nil, false, err
	}
	if err := disk.MakeDir(dir); err != nil {
		return nil, false, err
	}
	err = exclusively(dir, func() error {
		if a, err = Open(dataDir); !errors.Is(err, protocol.NotFound) {
			return err
		}
		a, made = &Authority{dir: dir}, true
		if a.root, err = a.sign(&x509.Certificate{
			Subject: pkix.Name{CommonName: "Stint authority " + rand.Text()[:8]}, NotAfter: time.Now().Add(lifetime),
			IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
		}); err != nil {
			return err
		}
		if err := a.writeLedger(Ledger{}); err != nil {
			return err
		}
		return a.write(authorityName, encode(a.root))
	})
	return a, made, err
}

// Path is the file that holds the authority.
func (a *Authority) Path() string { return filepath.Join(a.dir, authorityName) }

// ServerConfig returns the TLS settings of the service, with a key that is made now and never stored.
func (a *Authority) ServerConfig() (*tls.Config, error) {
	own, err := a.sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: remote.ServiceName}, DNSNames: []string{remote.ServiceName}, NotAfter: a.root.Leaf.NotAfter,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	})
	config := remote.TLSConfig(own)
	config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
	config.ClientCAs.AddCert(a.root.Leaf)
	return config, err
}

// sign makes a key and its certificate. With no root yet, that signs itself.
func (a *Authority) sign(template *x509.Certificate) (signed tls.Certificate, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return signed, err
	}
	parent, signer := a.root.Leaf, a.root.PrivateKey
	if parent == nil {
		template.NotBefore, parent, signer = time.Now().Add(-clockSlack), template, key
	}
	template.NotBefore = parent.NotBefore
	der, err := x509.CreateCertificate(rand.Reader, template, parent, &key.PublicKey, signer)
	if err != nil {
		return signed, err
	}
	leaf, err := x509.ParseCertificate(der)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}

func encode(pair tls.Certificate) (text []byte) {
	for _, der := range pair.Certificate {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
	}
	key, _ := x509.MarshalPKCS8PrivateKey(pair.PrivateKey) // it takes every key that sign makes
	return append(text, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
}

func (a *Authority) write(name string, data []byte) error {
	return disk.WriteFile(filepath.Join(a.dir, name), data, func() {}, func() {})
}

// checkOwner keeps root from leaving files that another user's service could not read.
func checkOwner(dir string) error {
	var stat unix.Stat_t
	if unix.Stat(dir, &stat) == nil && int(stat.Uid) != os.Geteuid() {
		return protocol.Errorf(protocol.Forbidden, "%s belongs to user %d; run this as that user", dir, stat.Uid)
	}
	return nil
}

// exclusively keeps two changes from losing one another.
func exclusively(dir string, change func() error) error {
	if err := checkOwner(dir); err != nil {
		return err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX); err != nil {
		return &os.PathError{Op: "lock", Path: dir, Err: err}
	}
	return change()
}
