package offsetstore

import "slices"

// A Feed is a table that a partition's records reach, or all those of one name_from.
type Feed struct {
	Table string
	// Mapping is a digest of its entries.
	Mapping string
	// Late is set if the group has run without it.
	Late bool
}

// Coverage is what a partition's row knows of the tables that it has fed. It changes only
// under the row's lock, when the row is claimed, so a batch pays nothing for it.
type Coverage struct {
	// Log names the cluster and the topic that the offsets are in.
	Log string `json:"log"`
	// Start is the lowest offset from which the group has read.
	Start  int64           `json:"start"`
	Tables map[string]*Fed `json:"tables"`
}

// formerLog stands for any offset of a log that the group has left. No move can go back to it.
const formerLog = -1

// Fed is one table's part of a [Coverage].
type Fed struct {
	Mapping string `json:"mapping"`
	Late    bool   `json:"late,omitempty"`
	// RemappedAt is the offset before which another mapping was in use, or 0.
	RemappedAt int64 `json:"remapped_at,omitempty"`
	// LeftAt is where the row was claimed by an instance without the table. It is nil while the table is fed.
	LeftAt *int64 `json:"left_at,omitempty"`
	// Retired is set once the operator has accepted that it is left.
	Retired bool    `json:"retired,omitempty"`
	Missed  *Missed `json:"missed,omitempty"`
}

// Missed spans all the offsets that a table has missed: from From on, and before To.
type Missed struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
	// Filled and Accepted name the tables that have been since. A name_from has several.
	Filled   []string `json:"filled,omitempty"`
	Accepted []string `json:"accepted,omitempty"`
}

func (f *Fed) miss(from, to int64) {
	if from >= to {
		return
	}
	if f.Missed != nil {
		from, to = min(from, f.Missed.From), max(to, f.Missed.To)
	}
	f.Missed = &Missed{From: from, To: to}
}

// Claim makes the coverage that of a row whose owner writes feeds from now on.
func (r *CoverageRow) Claim(feeds []Feed) {
	r.catchUp(feeds)
	for table, fed := range r.Coverage.Tables {
		if fed.LeftAt == nil && !slices.ContainsFunc(feeds, func(feed Feed) bool { return feed.Table == table }) {
			fed.LeftAt = new(r.Offset)
		}
	}
	for _, feed := range feeds {
		fed := r.join(feed)
		if fed.Mapping != feed.Mapping {
			fed.Mapping, fed.RemappedAt = feed.Mapping, r.Offset
		}
	}
}

// Fill notes that a table has been given every record up to the row's offset. own are its feeds, among all of the partition's.
func (r *CoverageRow) Fill(all, own []Feed, table string) {
	r.catchUp(all)
	for _, feed := range own {
		fed := r.settle(feed)
		if feed.Table != table {
			if fed.Missed != nil {
				fed.Missed.Filled = append(fed.Missed.Filled, table)
			}
			continue
		}
		fed.Missed = nil
		if fed.LeftAt != nil || fed.Mapping == feed.Mapping {
			fed.Mapping, fed.RemappedAt = feed.Mapping, 0
		}
	}
}

// Accept is [CoverageRow.Fill] for a table that does without the records. One with no feeds does without later ones too.
func (r *CoverageRow) Accept(all, own []Feed, table string) {
	r.catchUp(all)
	if fed := r.Coverage.Tables[table]; fed != nil && len(own) == 0 {
		fed.Retired = fed.LeftAt != nil
	}
	for _, feed := range own {
		if missed := r.settle(feed).Missed; missed != nil {
			missed.Accepted = append(missed.Accepted, table)
		}
	}
}

// settle brings what a table has missed up to the row's offset, and leaves what the owner writes as it is.
func (r *CoverageRow) settle(feed Feed) *Fed {
	known := r.Coverage.Tables[feed.Table]
	written := known != nil && known.LeftAt == nil
	fed := r.join(feed)
	if !written {
		fed.LeftAt = new(r.Offset)
	}
	return fed
}

// join has a table fed from the row's offset on.
func (r *CoverageRow) join(feed Feed) *Fed {
	fed := r.Coverage.Tables[feed.Table]
	if fed == nil {
		fed = &Fed{Mapping: feed.Mapping, Late: feed.Late, LeftAt: new(r.Coverage.Start)}
		r.Coverage.Tables[feed.Table] = fed
	}
	if fed.LeftAt != nil {
		fed.miss(*fed.LeftAt, r.Offset)
		fed.LeftAt, fed.Retired = nil, false
	}
	return fed
}

// catchUp accounts for what has become of the row since its coverage was stored.
func (r *CoverageRow) catchUp(feeds []Feed) {
	if r.Coverage == nil {
		r.begin(feeds)
	}
	c := r.Coverage
	otherLog := c.Log != r.Log && c.Log != ""
	if otherLog {
		c.Start = formerLog
	}
	for _, fed := range c.Tables {
		// An older release has read on. It is taken to have the tables that the group began with.
		if fed.Late && fed.LeftAt == nil {
			fed.miss(r.CoveredTo, r.Offset)
		}
		if otherLog {
			fed.leaveLog()
		}
		fed.goBack(r.Offset)
	}
	c.Log, c.Start, r.CoveredTo = r.Log, min(c.Start, r.Offset), r.Offset
}

// begin gives a row its first coverage. Whatever has been read from it, an older release has.
func (r *CoverageRow) begin(feeds []Feed) {
	r.Coverage, r.CoveredTo = &Coverage{Tables: map[string]*Fed{}}, r.Offset
	if !r.Read {
		r.Coverage.Start = r.Offset
		return
	}
	for _, feed := range feeds {
		if !feed.Late {
			r.Coverage.Tables[feed.Table] = &Fed{Mapping: feed.Mapping}
		}
	}
}

func (f *Fed) leaveLog() {
	if f.Missed != nil {
		f.Missed.From = formerLog
	}
	if f.LeftAt != nil {
		f.LeftAt = new(int64(formerLog))
	}
}

// goBack forgets what a table has missed from offset on, since that will be read again.
func (f *Fed) goBack(offset int64) {
	f.RemappedAt = min(f.RemappedAt, offset)
	if f.Missed == nil {
		return
	}
	if f.Missed.To > offset && f.LeftAt != nil {
		// The owner would pass over it again.
		f.LeftAt = new(min(*f.LeftAt, max(f.Missed.From, offset)))
	}
	f.Missed.To = min(f.Missed.To, offset)
	if f.Missed.From >= f.Missed.To {
		f.Missed = nil
	}
}
