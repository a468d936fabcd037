package human

import (
	"fmt"
	"os/user"
	"strconv"
	"strings"
	"sync"

	"github.com/stint/stint/service/protocol"
)

// ParseUser reads a local user as a name, a number or an identity such as uid:1000.
func ParseUser(text string) (uid int, err error) {
	text = strings.TrimSpace(text)
	if uid, ok := protocol.UserOf("uid:" + strings.TrimPrefix(text, "uid:")); ok {
		return uid, nil
	}
	account, err := user.Lookup(text)
	if err != nil {
		return 0, fmt.Errorf("there is no user %.60q on this machine", text)
	}
	return strconv.Atoi(account.Uid)
}

// ParseIdentity reads what ParseUser does, or a credential's identity, cert:NAME.
func ParseIdentity(text string) (string, error) {
	if strings.HasPrefix(text, protocol.CertPrefix) {
		return protocol.CertIdentity(text)
	}
	uid, err := ParseUser(text)
	if err != nil {
		return "", err
	}
	return protocol.UserIdentity(uid), nil
}

var userNames sync.Map // identity to name

// User writes an identity as this machine's name for that user, if it has one. The result is Safe.
func User(identity string) string {
	if name, known := userNames.Load(identity); known {
		return name.(string)
	}
	name := identity
	if uid, local := protocol.UserOf(identity); local {
		if account, err := user.LookupId(strconv.Itoa(uid)); err == nil {
			name = account.Username
		}
	}
	name = Safe(name)
	userNames.Store(identity, name)
	return name
}
