package inspect

import (
	"sort"

	"github.com/stint/stint/projection"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/store"
)

// lastSeen returns the state just before a job was forgotten, and the event that forgot it,
// without its body. It searches the snapshots, so it folds no more than lies between two of them.
func lastSeen(archive *store.Archive, id uint64) (*projection.State, projection.Event, error) {
	snapshots, err := archive.Snapshots()
	if err != nil {
		return nil, projection.Event{}, err
	}
	var state *projection.State
	if archive.FirstSeq() == 1 {
		state = projection.New()
	}
	sort.Search(len(snapshots), func(i int) bool {
		then, err := archive.LoadSnapshot(snapshots[i])
		if err != nil {
			return true // an earlier one does as well
		}
		if _, kept := then.Job(id); !kept && then.LastID >= id {
			return true
		}
		state = then
		return false
	})
	var forgetting projection.Event
	if state != nil {
		err = archive.Fold(state, func(event projection.Event) bool {
			if body, ok := event.Body.(*projection.Forgotten); ok && body.ID == id {
				forgetting = projection.Event{Seq: event.Seq, Time: event.Time}
			}
			return forgetting.Seq == 0
		})
	}
	if err == nil && forgetting.Seq == 0 {
		err = protocol.Errorf(protocol.NotFound, "no job %d", id)
	}
	return state, forgetting, err
}

// ExplainForgotten tells the story of a job that retention has dropped, if its events are still kept.
func ExplainForgotten(archive *store.Archive, id uint64) (*Story, error) {
	state, forgetting, err := lastSeen(archive, id)
	if err != nil {
		return nil, err
	}
	story, err := Explain(state, archive, id, Present{})
	if story == nil {
		return nil, err
	}
	story.Forgotten, story.Next = state.Wall(forgetting.Time), []Advice{}
	story.Summary += " It has since been forgotten."
	story.Entries = append(story.Entries, Entry{
		Time: story.Forgotten, Seq: forgetting.Seq, Type: projection.TypeForgotten.String(),
		Text: "Retention forgot it, with its key, result and output.",
	})
	return story, err
}
