package projection

import (
	"math/bits"
	"slices"

	"github.com/tidwall/btree"
)

// pageSize is chosen so that a page of Cores exactly fills one of Go's size classes.
const pageSize = 48

// table holds the jobs in pages of neighbouring ids. Rows have no pointers, so the
// garbage collector never looks at them. A page is copied when it is first changed
// after a freeze.
type table struct {
	pages *btree.Map[uint64, *page]
	// generation marks the pages that no frozen table shares.
	generation uint64
	frozen     bool
	recent     [32]*page // by page number; unused when frozen, so that readers write nothing
}

// page holds the retained jobs among ids number*pageSize and up, packed in id order.
type page struct {
	number     uint64
	generation uint64
	present    uint64 // bit id%pageSize
	// inPhase and labels let a search pass over the page. labels has a bit for each label that it ever held.
	inPhase [phaseCount]uint8
	labels  uint64
	cores   []Core
	trails  []Trail // nil, or as long as cores
	links   []Links // likewise
	classes []*Class
	classOf [pageSize]uint8 // by id%pageSize
}

func (t *table) freeze() table {
	t.generation++
	return table{pages: t.pages.Copy(), frozen: true}
}

func (t *table) page(number uint64) *page {
	cached := &t.recent[number%uint64(len(t.recent))]
	if *cached != nil && (*cached).number == number {
		return *cached
	}
	p, _ := t.pages.Get(number)
	if !t.frozen && p != nil {
		*cached = p
	}
	return p
}

// locate returns where the job's row is, or would go.
func (p *page) locate(id uint64) (row int, present bool) {
	bit := uint64(1) << (id % pageSize)
	return bits.OnesCount64(p.present & (bit - 1)), p.present&bit != 0
}

// core returns the job's Core in place, to read only, or nil.
func (t *table) core(id uint64) *Core {
	if p := t.page(id / pageSize); p != nil {
		if row, present := p.locate(id); present {
			return &p.cores[row]
		}
	}
	return nil
}

func (t *table) load(id uint64, job *Job) bool {
	p := t.page(id / pageSize)
	if p == nil {
		return false
	}
	row, present := p.locate(id)
	if present {
		p.load(id, row, job)
	}
	return present
}

func (p *page) load(id uint64, row int, job *Job) {
	job.ID, job.Class, job.Core, job.Trail, job.Links = id, p.classes[p.classOf[id%pageSize]], p.cores[row], Trail{}, Links{}
	if p.trails != nil {
		job.Trail = p.trails[row]
	}
	if p.links != nil {
		job.Links = p.links[row]
	}
}

func (t *table) writable(number uint64) *page {
	p := t.page(number)
	switch {
	case p == nil:
		p = &page{number: number, cores: make([]Core, 0, pageSize)}
	case p.generation == t.generation:
		return p
	default:
		shared := *p
		p = &shared
		p.cores, p.trails, p.links, p.classes = cloned(p.cores), cloned(p.trails), cloned(p.links), slices.Clip(p.classes)
	}
	p.generation = t.generation
	t.pages.Set(number, p)
	t.recent[number%uint64(len(t.recent))] = p
	return p
}

// cloned keeps a column's capacity, so that a page which is still filling is not copied again.
func cloned[T Core | Trail | Links](column []T) []T {
	if column == nil {
		return nil
	}
	return append(make([]T, 0, cap(column)), column...)
}

// store changes a job, or adds one whose id is above all others.
func (t *table) store(job *Job) {
	p := t.writable(job.ID / pageSize)
	row, present := p.locate(job.ID)
	if present {
		p.inPhase[p.cores[row].Phase]--
	} else {
		p.present |= 1 << (job.ID % pageSize)
		p.cores = append(p.cores, Core{})
		class := slices.Index(p.classes, job.Class)
		if class < 0 {
			class, p.classes = len(p.classes), append(p.classes, job.Class)
		}
		p.classOf[job.ID%pageSize] = uint8(class)
	}
	p.cores[row] = job.Core
	p.summarize(&job.Core)
	p.trails = stored(p.trails, p.cores, row, job.Trail)
	p.links = stored(p.links, p.cores, row, job.Links)
}

func (p *page) summarize(core *Core) {
	p.inPhase[core.Phase]++
	p.labels |= labelBit(core.LabelHash)
}

func labelBit(hash uint32) uint64 { return uint64(hash&1) << (hash >> 1 % 64) }

// stored sets a row of an optional column, making the column when it first has something to hold.
func stored[T Trail | Links](column []T, cores []Core, row int, value T) []T {
	var zero T
	switch {
	case column == nil && value == zero:
		return nil
	case column == nil:
		column = make([]T, len(cores), cap(cores))
	case row == len(column):
		return append(column, value)
	}
	column[row] = value
	return column
}

func (t *table) remove(id uint64) {
	p := t.writable(id / pageSize)
	row, _ := p.locate(id)
	p.inPhase[p.cores[row].Phase]--
	if p.present &^= 1 << (id % pageSize); p.present == 0 {
		t.pages.Delete(p.number)
		t.recent[p.number%uint64(len(t.recent))] = nil
		return
	}
	p.cores, p.trails, p.links = removed(p.cores, row), removed(p.trails, row), removed(p.links, row)
}

// removed drops a row, and shrinks the column so that one old job does not keep a whole page's memory.
func removed[T Core | Trail | Links](column []T, row int) []T {
	if column == nil {
		return nil
	}
	if column = slices.Delete(column, row, row+1); len(column) <= cap(column)/8 {
		return slices.Clone(column)
	}
	return column
}
