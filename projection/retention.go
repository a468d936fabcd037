package projection

func (x *index) initRetention() {
	forgettable := func(e entry) bool { return x.state.jobs.core(e.id()) != nil && x.pins[e.id()] == 0 }
	for outcome := range x.done {
		for keyed := range x.done[outcome] {
			x.done[outcome][keyed].valid = forgettable
		}
	}
}

// retire lines a job up to be forgotten, if it is finished.
func (x *index) retire(id uint64) {
	core := x.state.jobs.core(id)
	if core == nil || !core.Phase.Final() {
		return
	}
	outcome, keyed := 0, 0
	if core.Phase != Succeeded {
		outcome = 1
	}
	if core.Flags.Has(FlagLibraryKey) {
		keyed = 1
	}
	x.done[outcome][keyed].push(timer(core.At, id), x.state.total.Finished())
}

func (x *index) overKept() bool {
	return x.state.total.Finished() > x.limits.KeepJobs || x.state.total.KeptBytes > x.limits.KeepBytes
}

// nextToForget returns a job to forget now, successes first and oldest first; or else when there may be one.
// No job goes while its key must be honoured.
func (x *index) nextToForget(now Time) (id uint64, at Time) {
	at = Never
	for outcome := range x.done {
		oldest := Never
		for keyed := range x.done[outcome] {
			keep := x.limits.KeepKeys
			if keyed == 1 {
				keep = x.limits.KeepLibraryKeys
			}
			if !x.overKept() {
				keep = max(keep, x.limits.KeepFor)
			}
			candidates := &x.done[outcome][keyed]
			due := candidates.due(now.Add(-keep))
			switch first, _, ok := candidates.first(); {
			case due && first.at < oldest:
				id, oldest = first.id(), first.at
			case !due && ok:
				at = min(at, first.at.Add(keep))
			}
		}
		if id != 0 {
			return id, now
		}
	}
	return 0, at
}

// checkKept refuses a new job when the finished ones are past their bound and none may
// go yet. An owner who holds less than an equal share is spared, so that one cannot shut out the rest.
func (x *index) checkKept(now Time, a *account) error {
	if a == nil || !x.overKept() {
		return nil
	}
	if id, _ := x.nextToForget(now); id != 0 {
		return nil
	}
	const held = "and none can be forgotten yet, because keys are honoured for %s (--keep-keys) or %s (--keep-library-keys), or unfinished jobs need them"
	total, limits, owners := x.state.total, x.limits, len(x.accounts)
	switch {
	case total.Finished() > limits.KeepJobs && a.tally.Finished() > limits.KeepJobs/owners:
		return refuse(Full, "more than %d finished jobs are kept (--keep-jobs), "+held, limits.KeepJobs, limits.KeepKeys, limits.KeepLibraryKeys)
	case total.KeptBytes > limits.KeepBytes && a.tally.KeptBytes > limits.KeepBytes/int64(owners):
		return refuse(Full, "finished jobs hold more than %d bytes (--keep-bytes), "+held, limits.KeepBytes, limits.KeepKeys, limits.KeepLibraryKeys)
	}
	return nil
}
