package authority

import (
	"context"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/stint/stint/service/protocol"
)

// Entry is what is kept of a credential. Its private key is not.
type Entry struct {
	Identity string    `json:"identity"`
	Serial   string    `json:"serial"`
	Issued   time.Time `json:"issued_at"`
	Expires  time.Time `json:"expires_at"`
	Revoked  time.Time `json:"revoked_at,omitzero"`
}

// Ledger lists credentials in the order of issue. None is ever taken out, and a revocation is final.
type Ledger []Entry

// Serial is a certificate's serial number as the ledger writes it.
func Serial(certificate *x509.Certificate) string { return certificate.SerialNumber.Text(16) }

// revocations only ever rises, so it tells which of two ledgers is the newer in what matters.
func (l Ledger) revocations() (n int64) {
	for i := range l {
		if !l[i].Revoked.IsZero() {
			n++
		}
	}
	return n
}

// Ledger reads the ledger.
func (a *Authority) Ledger() (ledger Ledger, err error) {
	path := filepath.Join(a.dir, ledgerName)
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, &ledger); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return ledger, nil
}

func (a *Authority) writeLedger(ledger Ledger) error {
	text, err := json.MarshalIndent(ledger, "", "  ")
	if err != nil {
		return err
	}
	return a.write(ledgerName, append(text, '\n'))
}

func (a *Authority) change(edit func(*Ledger) error) error {
	return exclusively(a.dir, func() error {
		ledger, err := a.Ledger()
		if err == nil {
			err = edit(&ledger)
		}
		if err != nil {
			return err
		}
		return a.writeLedger(ledger)
	})
}

// Issue returns the text of a new credential, once the ledger has it. A name can have several.
func (a *Authority) Issue(name string, validFor time.Duration) (Entry, []byte, error) {
	identity, err := protocol.CertIdentity(name)
	if err != nil {
		return Entry{}, nil, err
	}
	if validFor < time.Second || validFor > protocol.MaxDuration {
		return Entry{}, nil, protocol.Errorf(protocol.Invalid, "a credential is valid for 1 second to 50 years, not %s", validFor)
	}
	now := time.Now().UTC()
	pair, err := a.sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: identity[len(protocol.CertPrefix):]}, NotAfter: now.Add(validFor),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	if err != nil {
		return Entry{}, nil, err
	}
	entry := Entry{Identity: identity, Serial: Serial(pair.Leaf), Issued: now.Truncate(time.Second), Expires: pair.Leaf.NotAfter}
	if err := a.change(func(ledger *Ledger) error { *ledger = append(*ledger, entry); return nil }); err != nil {
		return Entry{}, nil, err
	}
	pair.Certificate = append(pair.Certificate, a.root.Leaf.Raw)
	heading := fmt.Sprintf("Stint credential of %s, serial %s, valid until %s. Keep it secret.\n", identity, entry.Serial, entry.Expires.Format(time.RFC3339))
	return entry, append([]byte(heading), encode(pair)...), nil
}

// Revoke revokes the credentials that match, and returns them. It returns when a running
// service has closed their connections, so that no request of theirs is served after it.
func (a *Authority) Revoke(ctx context.Context, matches func(Entry) bool) (revoked Ledger, err error) {
	var revocations int64
	if err := a.change(func(ledger *Ledger) error {
		for i := range *ledger {
			if entry := &(*ledger)[i]; matches(*entry) {
				if entry.Revoked.IsZero() {
					entry.Revoked = time.Now().UTC().Truncate(time.Second)
				}
				revoked = append(revoked, *entry)
			}
		}
		if revocations = ledger.revocations(); len(revoked) == 0 {
			return protocol.Errorf(protocol.NotFound, "there is no such credential; `stint cert list` shows them")
		}
		return nil
	}); err != nil {
		return nil, err
	}
	return revoked, a.awaitApplied(ctx, revocations)
}
