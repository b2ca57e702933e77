package sequence

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/internal/stage"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
)

var seeds = flag.Uint64("seeds", 1000, "how many worlds to try")

var markers = offsets.Partition{Topic: "shop.transaction"}

// An event is one record that the source sends. name says which change it is, whatever its stamp.
type event struct {
	stage.Stamp
	name  string
	topic string
	// key is negative if each sending may choose another partition.
	key int
}

// A world is a source, its Debezium and its topics.
type world struct {
	*rand.Rand
	// flavour is PostgreSQL's with or without ranks, or MySQL's. renumbers is Debezium before 3.6.1.
	flavour    int
	renumbers  bool
	partitions map[string]int
	logs       map[offsets.Partition][]event
	// transactions has the changes that are read, by transaction.
	transactions [][]string
	rows         int
}

const (
	ranked = iota
	unranked
	mysql
)

func newWorld(seed uint64) *world {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 1)), partitions: map[string]int{markers.Topic: 1}, logs: map[offsets.Partition][]event{}}
	w.flavour, w.renumbers = w.IntN(3), w.IntN(4) == 0
	topics := map[string]string{"public.a": "shop.public.a", "public.b": "shop.public.b", "public.c": "shop.public.c", "public.unread": ""}
	if w.IntN(3) == 0 {
		topics["public.c"] = "shop.public.b"
	}
	tables := slices.Sorted(maps.Keys(topics))[:3+w.IntN(2)]
	for _, table := range tables[:3] {
		w.partitions[topics[table]] = 1 + w.IntN(3)
	}
	var events []event
	for _, table := range tables[:3] {
		for range 1 + w.IntN(4) {
			w.rows++
			events = append(events, event{stage.Stamp{Role: stage.Snapshot, Table: table}, "row", topics[table], w.IntN(9)})
		}
	}
	w.send(events, len(events), false)
	w.stream(w.transact(tables, topics))
	return w
}

// transact makes transactions that overlap at the source, so that neither their ids nor their changes' places follow the commits.
func (w *world) transact(tables []string, topics map[string]string) (events []event) {
	keyless := !w.renumbers && w.IntN(2) == 0
	for n, number := range w.Perm(5 + w.IntN(25)) {
		commit, at := uint64(n+2)*1000, uint64(w.IntN((n+2)*900))
		marker := stage.Stamp{Role: stage.Begin, Transaction: fmt.Sprint(number), Rank: stage.Rank{Number: commit}, Millis: int64(n + 1)}
		if w.flavour != unranked {
			marker.Millis = int64(n/3 + 1)
		}
		if w.flavour == mysql {
			marker.Rank.Line = "server"
		}
		events = append(events, event{Stamp: marker, topic: markers.Topic})
		var names []string
		for i := range w.IntN(8) * (1 + w.IntN(8)/7*9) {
			change, table := marker, tables[w.IntN(len(tables))]
			change.Role, change.Table, change.At, change.Ranked = stage.Change, table, at+uint64(i), w.flavour != unranked
			if w.flavour == ranked {
				change.Rank.Number = max(commit-1000, change.At) + 1
			} else if w.flavour == unranked {
				change.Rank.Number = change.At + 1
			}
			e := event{change, fmt.Sprint(n, ".", i), topics[table], w.IntN(9)}
			if keyless && table == "public.a" {
				e.key = -1
			}
			if events = append(events, e); e.topic != "" {
				names = append(names, e.name)
			}
			if w.IntN(6) == 0 {
				events = append(events, event{stage.Stamp{Role: stage.Filler}, "", e.topic, e.key})
			}
		}
		marker.Role = stage.End
		events, w.transactions = append(events, event{Stamp: marker, topic: markers.Topic}), append(w.transactions, names)
	}
	return events
}

// stream sends events as Debezium does: after a crash it goes back, and each partition has got a different part of what was in flight.
func (w *world) stream(events []event) {
	for from, crashes := 0, w.IntN(4); ; crashes-- {
		run := w.number(events, from)
		if crashes == 0 {
			w.send(run, len(run), false)
			return
		}
		extra := len(run) - len(events[from:])
		sent := w.IntN(len(run) + 1)
		acknowledged := w.IntN(sent + 1)
		w.send(run[:sent], acknowledged, true)
		from += max(0, w.IntN(acknowledged+1)-extra)
	}
}

// number returns the events from one on, with their counts.
func (w *world) number(events []event, from int) (run []event) {
	var counts []stage.Count
	var begin event
	total := int64(0)
	for i, e := range events {
		if i == from && w.renumbers && e.Role != stage.Begin {
			run, counts, total = append(run, begin), nil, 0
		}
		switch e.Role {
		case stage.Begin:
			begin, counts, total = e, nil, 0
		case stage.End:
			e.Order, e.Counts = total, counts
		case stage.Change:
			at := slices.IndexFunc(counts, func(count stage.Count) bool { return count.Table == e.Table })
			if at < 0 {
				at, counts = len(counts), append(counts, stage.Count{Table: e.Table})
			}
			counts[at].Changes, total = counts[at].Changes+1, total+1
			e.Order, e.TableOrder = total, counts[at].Changes
		}
		if i >= from {
			run = append(run, e)
		}
	}
	return run
}

func (w *world) send(events []event, acknowledged int, crashes bool) {
	lost := map[offsets.Partition]bool{}
	for i, e := range events {
		if e.topic == "" {
			continue
		}
		if e.key < 0 {
			e.key = w.IntN(9)
		}
		to := offsets.Partition{Topic: e.topic, Number: int32(e.key % w.partitions[e.topic])}
		if lost[to] = lost[to] || crashes && i >= acknowledged && w.IntN(4) == 0; !lost[to] {
			w.logs[to] = append(w.logs[to], e)
		}
	}
}

// A mirror reads a world's logs in any interleaving, and fails and restarts at any time.
type mirror struct {
	*world
	names []offsets.Partition
	// What is committed.
	stored  map[offsets.Partition]int64
	state   []byte
	applied []string

	memory    *Memory
	sequencer *Sequencer
	fetched   map[offsets.Partition]int64
	open      []Step
}

func (m *mirror) restart(forgets bool) {
	var state State
	_ = json.Unmarshal(m.state, &state)
	if forgets {
		m.memory = NewMemory()
	}
	start := func(name offsets.Partition) Start { return Start{name, m.stored[name], math.MaxInt64, -1} }
	m.sequencer = New(m.memory, start(markers), state, func(topic string) bool { return m.partitions[topic] > 0 })
	for _, name := range m.names {
		if name != markers {
			m.sequencer.Join(start(name))
		}
	}
	m.fetched, m.open = maps.Clone(m.stored), nil
}

func (m *mirror) fetch(name offsets.Partition) bool {
	from := m.fetched[name]
	events := m.logs[name][from:]
	if events = events[:min(len(events), 1+m.IntN(6))]; len(events) == 0 {
		return false
	}
	m.sequencer.Add(chunkOf(name, from, events), -1)
	m.fetched[name] += int64(len(events))
	return true
}

func chunkOf(name offsets.Partition, from int64, events []event) *stage.Chunk {
	chunk := &stage.Chunk{}
	var records []record.Record
	for i, e := range events {
		records = append(records, record.Record{Topic: name.Topic, Partition: name.Number, Offset: from + int64(i), Value: []byte(e.name)})
		chunk.Stamps = append(chunk.Stamps, e.Stamp)
	}
	chunk.Run = kafka.RunOf(records...)
	return chunk
}

// commit stores a cut's first units, and checks that the mirror then has a state that the source had.
func (m *mirror) commit(t *testing.T, cut Cut, units int) {
	last := cut.Units[units-1]
	for _, step := range slices.Concat(m.open, cut.Steps[:last.End]) {
		rec := step.Chunk.Record(step.Index)
		if rec.Offset != m.stored[step.Chunk.Partition] {
			t.Fatalf("%s: offset %d follows %d", step.Chunk.Partition, rec.Offset, m.stored[step.Chunk.Partition])
		}
		if m.stored[step.Chunk.Partition]++; !step.Skip {
			m.applied = append(m.applied, string(rec.Value))
		}
	}
	m.state, _ = json.Marshal(last.State)
	m.open = nil
	want := slices.Repeat([]string{"row"}, min(m.rows, len(m.applied)))
	for i := 0; len(want) < len(m.applied) && i < len(m.transactions); i++ {
		want = append(want, m.transactions[i]...)
	}
	if !slices.Equal(m.applied, want) {
		t.Fatalf("committed\n%s\nand the source had\n%s\nof the logs:%s", m.applied, want, m.from(nil))
	}
}

func (m *mirror) run(t *testing.T) {
	ends := map[offsets.Partition]int64{}
	for topic, count := range m.partitions {
		for number := range count {
			name := offsets.Partition{Topic: topic, Number: int32(number)}
			m.names, ends[name] = append(m.names, name), int64(len(m.logs[name]))
		}
	}
	slices.SortFunc(m.names, offsets.Partition.Compare)
	readAll := func() bool { return maps.Equal(m.fetched, withoutEmpty(ends)) }
	m.restart(true)
	for idle, restarts, turns := 0, m.IntN(6), 0; idle < 100 && turns < 20000; turns++ {
		s := m.sequencer
		if s.NeedsEnds() && m.IntN(2) == 0 {
			s.SetEnds(ends)
		}
		// The fetches may stall at any time, but only a read to the end is overdue.
		patience := Patience(m.IntN(40) / 38 * (1 + m.IntN(2)))
		if idle > 30 && readAll() {
			patience = Overdue
		}
		moved, starved := s.Advance(1+m.IntN(30), math.MaxInt, patience)
		if moved {
			for _, from := range s.EndScouting() {
				m.fetched[from.Partition] = from.Offset
			}
		}
		if idle++; m.fetch(m.names[m.IntN(len(m.names))]) || moved || !readAll() {
			idle = 0
		}
		units, _, _ := s.Ready()
		switch {
		case s.Spoilt() || starved && units == 0 && s.Stuck() != nil:
			m.restart(false)
		case restarts > 0 && m.IntN(60) == 0:
			m.restart(m.IntN(2) == 0)
			restarts--
		case units == 0 && starved || idle < 10 && m.IntN(3) == 0:
		case units == 0:
			m.open = append(m.open, s.Cut().Steps...)
		default:
			cut := s.Cut()
			if units = len(cut.Units); restarts > 0 && m.IntN(20) == 0 {
				units = 1 + m.IntN(units)
			}
			if m.commit(t, cut, units); units < len(cut.Units) {
				m.restart(m.IntN(2) == 0)
				restarts--
			}
		}
	}
	if want := m.rows + len(slices.Concat(m.transactions...)); len(m.applied) != want {
		t.Fatalf("%d of %d changes were applied, and then come:\n%s", len(m.applied), want, m.from(m.stored))
	}
	// Without ranks, a repeat that nothing follows cannot be told once the process has forgotten its transaction.
	if m.flavour != unranked && !maps.Equal(m.stored, withoutEmpty(ends)) {
		t.Fatalf("the offsets are %v, and the logs end at %v", m.stored, ends)
	}
}

// from shows each partition's records from an offset on.
func (m *mirror) from(starts map[offsets.Partition]int64) (text string) {
	for _, name := range m.names {
		text += "\n" + name.String()
		for _, e := range m.logs[name][starts[name]:] {
			text += fmt.Sprintf(" %s(%s#%d)", e.name, e.Transaction, e.Order)
		}
	}
	return text
}

func withoutEmpty(ends map[offsets.Partition]int64) map[offsets.Partition]int64 {
	ends = maps.Clone(ends)
	maps.DeleteFunc(ends, func(_ offsets.Partition, end int64) bool { return end == 0 })
	return ends
}

func TestEveryCommitIsAStateOfTheSource(t *testing.T) {
	for seed := range *seeds {
		tryWorld(t, seed)
	}
}

// In this world, repeats without ranks hide a part of a transaction that was counted anew.
func TestNoRepeatHidesAChange(t *testing.T) { tryWorld(t, 5407) }

func tryWorld(t *testing.T, seed uint64) {
	w := newWorld(seed)
	name := fmt.Sprintf("seed=%d,flavour=%d,renumbers=%t", seed, w.flavour, w.renumbers)
	t.Run(name, (&mirror{world: w, stored: map[offsets.Partition]int64{}}).run)
}
