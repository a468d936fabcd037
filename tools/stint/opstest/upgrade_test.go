package opstest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stint/stint/eventlog"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/tools/stint/stintbin"
)

var (
	thisFormat = fmt.Sprint("format ", eventlog.FormatVersion)
	nextFormat = fmt.Sprint("format ", eventlog.FormatVersion+1)
)

func TestJobsRunThroughAnUpgradeAndARollback(t *testing.T) {
	t.Parallel()
	s := stintbin.New(t)
	old := s.Binary
	install(t, s, old)
	s.Start("--slots", "4", "--drain", "0")
	oldID := status(t, s).Build
	endsWhileDown, endWhileDown := startHeldJob(t, s, "a")
	endsLater, endLater := startHeldJob(t, s, "b")

	install(t, s, nextBuild(t))
	same(t, "a new client of the old service", s.OK("run", "--", "echo", "hello"), "hello")
	same(t, "exit status", s.Stop(), 0)
	endWhileDown()
	s.Start()
	if status(t, s).Build == oldID {
		t.Fatal("the old build still serves")
	}
	endLater()
	finishesItsFirstAttempt(t, s, endsWhileDown)
	finishesItsFirstAttempt(t, s, endsLater)
	same(t, "an old client of the new service", using(s, old).OK("run", "--", "echo", "hello"), "hello")
	contains(t, s.OK("run", "--shell", "--", "/proc/$PPID/exe version"), "next") // new jobs get the new binary's slots

	endsAfterRollback, endAfterRollback := startHeldJob(t, s, "c")
	install(t, s, old)
	s.Stop()
	s.Start()
	same(t, "the build", status(t, s).Build, oldID)
	endAfterRollback()
	finishesItsFirstAttempt(t, s, endsAfterRollback)
	s.OK("verify")
}

func TestUpgradeFormatLeavesACurrentDirectoryAlone(t *testing.T) {
	t.Parallel()
	s := stintbin.New(t)
	contains(t, s.Exits(2, "upgrade-format").Stderr, "there is no log")
	s.Start()
	contains(t, s.Exits(1, "upgrade-format").Stderr, "stop the service first")
	s.Stop()
	before := contents(t, s.Home)
	contains(t, s.OK("upgrade-format"), thisFormat, "Nothing was changed")
	same(t, "files", contents(t, s.Home), before)
}

// stoppedWithAJob returns a directory of this build's format, and its state's hash.
func stoppedWithAJob(t *testing.T) (s *stintbin.Service, hash string) {
	s = stintbin.Start(t)
	s.OK("run", "--", "echo", "from before")
	s.Stop()
	return s, s.OK("replay", "--hash")
}

// refuses checks that a command fails by name, and changes no file.
func refuses(t *testing.T, s *stintbin.Service, build, command string, words ...string) {
	t.Helper()
	before := contents(t, s.Dir)
	contains(t, using(s, build).Exits(1, strings.Fields(command)...).Stderr, append(words, "unsupported")...)
	same(t, "files after "+command, contents(t, s.Dir), before)
}

func TestOnlyUpgradeFormatRaisesAFormatAndItsBackupIsTheWayBack(t *testing.T) {
	t.Parallel()
	s, hash := stoppedWithAJob(t)
	old, future := s.Binary, futureBuild(t)
	for _, command := range []string{"serve", "submit -- true"} {
		refuses(t, s, future, command, thisFormat, "stint upgrade-format")
	}
	before := contents(t, s.Dir)
	contains(t, using(s, future).Exits(2, "upgrade-format", "--backup", s.Home).Stderr, "no backup was made")
	same(t, "files after a backup that failed", contents(t, s.Dir), before)

	backup := fmt.Sprint(s.Dir, ".format-", eventlog.FormatVersion)
	contains(t, using(s, future).OK("upgrade-format"), nextFormat, backup)
	same(t, "what the step wrote", read(t, filepath.Join(s.Dir, "first-hash")), hash)
	for _, command := range []string{"serve", "list", "verify", "repair --apply", "upgrade-format"} {
		refuses(t, s, old, command, nextFormat, "newer")
	}
	same(t, "a new job", using(s, future).OK("run", "--", "echo", "after"), "after")
	same(t, "an old job", using(s, future).OK("result", "1"), "from before")
	using(s, future).OK("stop")

	check(t, os.Rename(s.Dir, s.Dir+".new"))
	check(t, os.Rename(backup, s.Dir))
	same(t, "the backup's state", s.OK("replay", "--hash"), hash)
	s.Start()
	same(t, "an old job", s.OK("result", "1"), "from before")
}

func TestNoBuildServesAHalfRaisedDirectory(t *testing.T) {
	t.Parallel()
	s, hash := stoppedWithAJob(t)
	future, backup := futureBuild(t), filepath.Join(s.Home, "backup")
	s.Env = append(s.Env, "FAIL_THE_STEP=1")
	contains(t, using(s, future).Exits(1, "upgrade-format", "--backup", backup).Stderr, "told to fail", backup)
	refuses(t, s, s.Binary, "serve", nextFormat)
	refuses(t, s, future, "serve", "did not finish")
	refuses(t, s, future, "upgrade-format", "did not finish")
	same(t, "the backup's state", s.OK("replay", "--hash", "--dir", backup), hash)
}

func TestAnotherProtocolIsRefusedByName(t *testing.T) {
	t.Parallel()
	s := stintbin.Start(t, "--drain", "0")
	old := using(s, s.Binary)
	id, _ := startHeldJob(t, s, "never")
	s.Stop()
	s.Binary = futureBuild(t)
	s.OK("upgrade-format")
	s.OK("serve", "--detach", "--lease", "500ms")

	stintbin.Eventually(t, "the old runner's refusal to be logged", func() bool {
		return strings.Contains(read(t, filepath.Join(s.Dir, "service.log")), fmt.Sprintf("protocol version %d is not supported", protocol.Version))
	})
	same(t, "the attempt of the old runner's job, which is not run again", s.Await(id, protocol.Unknown).Attempt, 1)
	for _, command := range []string{"status", "submit -- true", "work --kind k -- cat"} {
		contains(t, old.Exits(1, strings.Fields(command)...).Stderr, "unsupported", "protocol version")
	}
	same(t, "jobs", s.OK("list", "--ids"), id)
}
