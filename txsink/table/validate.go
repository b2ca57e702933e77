package table

import (
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/internal/sqlname"
)

// Resolve fills in the defaults, and reports every fault that shows without
// the catalog. fallback is the mode of an entry that names none.
func (s *Spec) Resolve(fallback Mode) error {
	if s.Mode == "" {
		s.Mode = fallback
	}
	if err := setting.Choose("mode", &s.Mode, Insert, Upsert, Update, Aggregate, SQL); err != nil {
		return err
	}
	// Misplaced settings are found first, while an unset one is still empty.
	misplaced := s.checkModeSettings()
	return errors.Join(misplaced, s.checkName(), s.checkColumns(), s.chooseActions())
}

func (s *Spec) checkName() error {
	switch {
	case s.Name == "" && s.NameFrom == "":
		return setting.Errorf("name", "is required: the table to write")
	case s.Name != "" && s.NameFrom != "":
		return setting.Errorf("name_from", "cannot stand beside name: keep one")
	case s.NameFrom != "" && s.Allow == "":
		return setting.Errorf("name_from", "needs allow: a regular expression for the tables that a record may name")
	case s.NameFrom != "" && s.Mode == SQL:
		return setting.Errorf("name_from", "cannot choose the table in mode sql, whose statements name their own")
	case s.NameFrom != "":
		return nil
	case s.Allow != "":
		return setting.Errorf("allow", "only limits name_from: remove it")
	}
	_, err := sqlname.ParseName(s.Name)
	return setting.Under(err, "name")
}

func (s *Spec) checkModeSettings() error {
	var faults []error
	only := func(name string, isSet bool, modes ...Mode) {
		if isSet && !slices.Contains(modes, s.Mode) {
			faults = append(faults, setting.Errorf(name, "has no meaning in mode %s: remove it, or set mode to one of %v", s.Mode, modes))
		}
	}
	only("key", s.Key != nil, Upsert, Update, Aggregate)
	only("on_conflict", s.OnConflict != "", Insert)
	only("absent", s.Absent != "", Upsert, Update)
	only("version", s.Version != "", Upsert, Update)
	only("delete_when", s.DeleteWhen != "", Upsert, Update)
	only("on_delete", s.OnDelete.Action != "" || s.OnDelete.Set != nil, Upsert, Update)
	only("replica_identity", s.ReplicaIdentity != "", Upsert, Update, Aggregate)
	only("on_missing", s.OnMissing != "", Update, Aggregate)
	only("aggregate", s.Aggregate != nil, Aggregate)
	only("sql", s.SQL != "", SQL)
	only("input", s.Input != nil, SQL)
	only("per_record", s.PerRecord, SQL)
	only("create", s.Create, Insert, Upsert)
	only("unknown_fields", s.UnknownFields.Action == AddColumn, Insert, Upsert, Update)
	switch {
	case s.Mode == Aggregate && len(s.Aggregate) == 0:
		faults = append(faults, setting.Errorf("mode", "aggregate needs the setting aggregate, such as {n: count, revenue: sum}"))
	case s.Mode == SQL && (s.SQL == "" || len(s.Input) == 0):
		faults = append(faults, setting.Errorf("mode", "sql needs the settings sql, with the statements, and input, such as {id: bigint}"))
	}
	return errors.Join(faults...)
}

func (s *Spec) checkColumns() error {
	var faults []error
	check := func(name string, path ...string) string {
		column, err := sqlname.ParseIdentifier(name)
		faults = append(faults, setting.Under(err, path...))
		return column
	}
	checkKeys := func(names []string, path ...string) {
		seen := map[string]string{}
		for _, name := range names {
			at := append(slices.Clone(path), name)
			column := check(name, at...)
			if twin, ok := seen[column]; ok && column != "" {
				faults = append(faults, setting.Under(errors.New("is the same column as "+twin+": keep one"), at...))
			}
			seen[column] = name
		}
	}
	for i, name := range s.Key {
		check(name, "key", strconv.Itoa(i))
	}
	if s.Version != "" {
		check(s.Version, "version")
	}
	if s.UnknownFields.Into != "" {
		check(s.UnknownFields.Into, "unknown_fields", "into")
	}
	checkKeys(sortedKeys(s.Columns), "columns")
	checkKeys(sortedKeys(s.Types), "types")
	checkKeys(sortedKeys(s.Aggregate), "aggregate")
	checkKeys(sortedKeys(s.Input), "input")
	checkKeys(sortedKeys(s.OnDelete.Set), "on_delete", "set")
	for _, name := range sortedKeys(s.Types) {
		faults = append(faults, setting.Under(s.Types[name].Check(), "types", name))
	}
	for _, name := range sortedKeys(s.Aggregate) {
		if !slices.Contains([]Function{Count, Sum, Min, Max, Last}, s.Aggregate[name]) {
			faults = append(faults, setting.Under(errors.New("must be one of count, sum, min, max, last"), "aggregate", name))
		}
	}
	return errors.Join(faults...)
}

func (s *Spec) chooseActions() error {
	faults := []error{
		setting.Choose("fields", &s.Fields, AutoFields, NoFields),
		setting.Choose("nul", &s.Nul, Reject, Strip, Replace),
		setting.Choose("on_truncate", &s.OnTruncate, Hold, Skip, TruncateRows),
	}
	// Under create the default depends on the table.
	if s.UnknownFields.Into == "" && (s.UnknownFields.Action != "" || !s.Create) {
		faults = append(faults, setting.Choose("unknown_fields", &s.UnknownFields.Action, Reject, Ignore, AddColumn))
	}
	if s.Mode.Keyed() {
		faults = append(faults, setting.Choose("replica_identity", &s.ReplicaIdentity, AutoIdentity, DefaultIdentity, FullIdentity))
	}
	if s.Mode == Upsert || s.Mode == Update {
		faults = append(faults, setting.Choose("absent", &s.Absent, Keep, UseDefault))
		if len(s.OnDelete.Set) == 0 {
			faults = append(faults, setting.Choose("on_delete", &s.OnDelete.Action, DeleteRow, Ignore))
		}
	}
	switch s.Mode {
	case Insert:
		faults = append(faults, setting.Choose("on_conflict", &s.OnConflict, Reject, Ignore, SkipRecord))
	case Update:
		faults = append(faults, setting.Choose("on_missing", &s.OnMissing, Reject, Skip))
	case Aggregate:
		faults = append(faults, setting.Choose("on_missing", &s.OnMissing, InsertRow, Reject, Skip))
	}
	return errors.Join(faults...)
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
