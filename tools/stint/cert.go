package main

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/stint/stint/service/human"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/remote/authority"
)

const (
	// revokePatience bounds the wait for a running service to apply a revocation.
	revokePatience = 30 * time.Second
	// serialShown is enough digits of a serial number to tell it from any other.
	serialShown = 12
)

func init() { register(certCommand) }

func certCommand(a *app) *cobra.Command {
	return parentCommand(&cobra.Command{
		Use:     "cert",
		GroupID: groupService,
		Short:   "Issue and revoke credentials for other machines",
		Long: `Issue and revoke credentials for clients and workers on other machines.

Run it on the service's machine, as the service's user, with the service up or down.
The holder of a credential has the identity cert:NAME, and is never an administrator.`,
		Example: `  stint serve --detach --listen :7447
  stint cert issue gpu-1                  writes gpu-1.pem; copy it to that machine
  stint queue grant images cert:gpu-1
  stint cert revoke gpu-1`,
	}, certInitCommand(a), certIssueCommand(a), certListCommand(a), certRevokeCommand(a))
}

func (a *app) ensureAuthority() (own *authority.Authority, made bool, err error) {
	dir, err := a.dataDir()
	if err != nil {
		return nil, false, err
	}
	if own, made, err = authority.Ensure(dir); err == nil && made {
		a.notef("made a certificate authority in %s", own.Path())
	}
	return own, made, err
}

func (a *app) openAuthority() (*authority.Authority, error) {
	dir, err := a.dataDir()
	if err != nil {
		return nil, err
	}
	return authority.Open(dir)
}

func certInitCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "init",
		Short:   "Make the certificate authority, unless it exists",
		Long:    "Make the certificate authority, unless it exists. 'cert issue' and 'serve --listen' do so too.",
		Example: "  stint cert init",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			own, made, err := a.ensureAuthority()
			switch {
			case err != nil:
				return err
			case a.json:
				return a.printJSON(struct {
					File string `json:"file"`
					Made bool   `json:"made"`
				}{own.Path(), made})
			case !made:
				a.notef("the certificate authority exists already, in %s", own.Path())
			}
			return nil
		},
	}
}

func certIssueCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "issue NAME",
		Short: "Write a credential for the identity cert:NAME",
		Example: `  stint cert issue gpu-1
  stint cert issue ci --valid-for 30d --out - | ssh ci 'umask 077; cat > stint.pem'`,
		Args: cobra.ExactArgs(1),
	}
	validFor := 365 * 24 * time.Hour
	cmd.Flags().Var(human.DurationFlag(&validFor), "valid-for", "how long the credential is valid")
	out := cmd.Flags().StringP("out", "o", "", "the `file` to write, or - for standard output (default NAME.pem)")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		identity, err := protocol.CertIdentity(args[0])
		if err != nil {
			return err
		}
		if *out == "-" && a.json {
			return usagef("--out - and --json both want standard output")
		}
		return a.issue(identity, validFor, cmp.Or(*out, strings.TrimPrefix(identity, protocol.CertPrefix)+".pem"))
	}
	return cmd
}

func (a *app) issue(identity string, validFor time.Duration, path string) error {
	own, _, err := a.ensureAuthority()
	if err != nil {
		return err
	}
	if path == "-" {
		_, text, err := own.Issue(identity, validFor)
		a.printf("%s", text)
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return usagef("%s exists, and is not replaced; choose another file with --out", path)
	} else if err != nil {
		return err
	}
	entry, text, err := own.Issue(identity, validFor)
	if err == nil {
		_, err = file.Write(text)
	}
	if err = cmp.Or(err, file.Sync(), file.Close()); err != nil {
		_ = os.Remove(path) // the first error is the one that matters
		return err
	}
	if a.json {
		return a.printJSON(struct {
			authority.Entry
			File string `json:"file"`
		}{entry, path})
	}
	a.printf("%s\n", human.Safe(path))
	a.notef("issued %s, valid until %s; on its machine, use --remote HOST:PORT --credential FILE", identity, human.Time(entry.Expires))
	return nil
}

func certListCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the credentials that were issued",
		Example: "  stint cert list",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			own, err := a.openAuthority()
			if err != nil {
				return err
			}
			ledger, err := own.Ledger()
			if err != nil {
				return err
			}
			if len(ledger) == 0 {
				a.notef("no credential has been issued")
			}
			return a.printCredentials(ledger)
		},
	}
}

func (a *app) printCredentials(ledger authority.Ledger) error {
	if a.json {
		return printEach(a, ledger)
	}
	t := newTable(column{title: "IDENTITY"}, column{title: "SERIAL"}, column{title: "ISSUED"}, column{title: "EXPIRES"}, column{title: "STATE"})
	for _, entry := range ledger {
		state := "valid"
		if !entry.Revoked.IsZero() {
			state = "revoked " + human.Time(entry.Revoked)
		} else if time.Now().After(entry.Expires) {
			state = "expired"
		}
		t.add(entry.Identity, entry.Serial[:min(len(entry.Serial), serialShown)], human.Time(entry.Issued), human.Time(entry.Expires), state)
	}
	a.printTable(t)
	return nil
}

func certRevokeCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "revoke NAME",
		Short: "Revoke an identity's credentials, and close their connections",
		Long: `Revoke an identity's credentials, and close their connections.

Once it returns, no request of theirs is served. The identity keeps its jobs,
schedules and grants, and a new credential under the same name gets them.`,
		Example: `  stint cert revoke gpu-1
  stint cert revoke gpu-1 --serial 3fa9c1d07b2e    only the old one, after a renewal`,
		Args: cobra.ExactArgs(1),
	}
	serial := cmd.Flags().String("serial", "", "revoke only the credential with this `serial`, as 'cert list' shows it")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		identity, err := protocol.CertIdentity(args[0])
		if err != nil {
			return err
		}
		if cmd.Flags().Changed("serial") && len(*serial) < serialShown {
			return usagef("--serial needs at least the %d digits that 'stint cert list' shows", serialShown)
		}
		own, err := a.openAuthority()
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), revokePatience)
		defer cancel()
		revoked, err := own.Revoke(ctx, func(entry authority.Entry) bool {
			return entry.Identity == identity && strings.HasPrefix(entry.Serial, strings.ToLower(*serial))
		})
		if err != nil {
			return err
		}
		return a.printCredentials(revoked)
	}
	return cmd
}
