package runner

import (
	"errors"
	"fmt"
	"os/exec"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// noGroup is the kernel's id for "no group". It is given to a uid that has no account.
const noGroup = "65534"

// credentialOf returns the user's ids, as a login would have them.
func credentialOf(uid int) (*syscall.Credential, error) {
	groups, err := groupsOf(strconv.Itoa(uid))
	if err != nil {
		return nil, fmt.Errorf("look up the groups of user %d: %w", uid, err)
	}
	credential := &syscall.Credential{Uid: uint32(uid)}
	for _, group := range groups {
		gid, err := strconv.ParseUint(group, 10, 32)
		if err != nil {
			return nil, fmt.Errorf("user %d has a bad group id: %w", uid, err)
		}
		if !slices.Contains(credential.Groups, uint32(gid)) {
			credential.Groups = append(credential.Groups, uint32(gid))
		}
	}
	credential.Gid = credential.Groups[0]
	return credential, nil
}

// groupsOf returns at least one group id, the primary one first.
func groupsOf(uid string) ([]string, error) {
	account, err := user.LookupId(uid)
	if err == nil {
		groups, err := account.GroupIds()
		return append([]string{account.Gid}, groups...), err
	}
	// A static binary reads only /etc/passwd. id(1) also knows the users of a directory such as LDAP.
	out, err := exec.Command("id", "-G", uid).Output()
	if _, refused := errors.AsType[*exec.ExitError](err); err != nil && !refused {
		return nil, err
	}
	if groups := strings.Fields(string(out)); len(groups) > 0 {
		return groups, nil
	}
	return []string{noGroup}, nil
}
