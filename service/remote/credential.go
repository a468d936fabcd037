package remote

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"os"

	"github.com/stint/stint/service/protocol"
)

// maxCredential is far above any real one.
const maxCredential = 64 << 10

// Credential is one PEM file: an identity's certificate, its authority's, and its private key.
type Credential struct {
	Certificate tls.Certificate
	// Authority is all that a client trusts.
	Authority *x509.CertPool
}

// Name is the NAME in the identity "cert:NAME".
func (c *Credential) Name() string { return c.Certificate.Leaf.Subject.CommonName }

// ReadCredential refuses a file that every user of the machine could read.
func ReadCredential(path string) (*Credential, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, protocol.Errorf(protocol.Invalid, "the credential cannot be read: %v", err)
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Mode()&0o004 != 0 {
		return nil, protocol.Errorf(protocol.Invalid, "every user can read the credential %s, which holds a private key; chmod 600 it", path)
	}
	text, err := io.ReadAll(io.LimitReader(file, maxCredential))
	var credential *Credential
	if err == nil {
		credential, err = parseCredential(text)
	}
	if err != nil {
		return nil, protocol.Errorf(protocol.Invalid, "%s is not a credential as `stint cert issue` wrote it: %v", path, err)
	}
	return credential, nil
}

func parseCredential(text []byte) (*Credential, error) {
	pair, err := tls.X509KeyPair(text, text)
	if err != nil {
		return nil, err
	}
	if len(pair.Certificate) != 2 {
		return nil, errors.New("it must have two certificates, the identity's and the authority's")
	}
	authority, err := x509.ParseCertificate(pair.Certificate[1])
	if err != nil {
		return nil, err
	}
	pair.Certificate = pair.Certificate[:1]
	credential := &Credential{Certificate: pair, Authority: x509.NewCertPool()}
	credential.Authority.AddCert(authority)
	return credential, nil
}
