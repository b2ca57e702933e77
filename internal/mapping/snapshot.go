package mapping

import (
	"github.com/lockstep/lockstep/internal/snapshot"
	"github.com/lockstep/lockstep/txsink/table"
)

func (m *Mapper) snapshotKind() snapshot.Kind {
	if m.scope.Op != "r" {
		return snapshot.Change
	}
	return snapshot.KindOf(memberNamed(&m.scope.Source, "snapshot").Text)
}

// noteSnapshot stores, with the draft's row, what could show that a snapshot has come over earlier rows.
func (m *Mapper) noteSnapshot(d *draft) {
	if m.scope.Op != "r" && m.message.Offset > 0 || m.scope.Op == "" || !d.applies(deletion) {
		return
	}
	kind := m.snapshotKind()
	if kind != snapshot.First && kind != snapshot.Last && m.message.Offset > 0 {
		return
	}
	if kind == snapshot.First && d.target.Keyless() && d.spec.OnTruncate == table.TruncateRows {
		kind = snapshot.Empties
	}
	m.tables.Note(snapshot.Sighting{
		Offset: m.message.Offset, Kind: kind, Table: d.target.Table.Name.String(), Source: m.sourceTable(),
		Millis: m.message.Timestamp.UnixMilli(), Place: m.position()[1],
	}.Finding())
}
