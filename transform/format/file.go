package format

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/lockstep/lockstep/internal/decode/avro"
	"github.com/lockstep/lockstep/internal/decode/protobuf"
	"github.com/lockstep/lockstep/internal/setting"
)

// A schemaFile has the field of its format set.
type schemaFile struct {
	avro     *avro.Schema
	protobuf *protobuf.Message
}

// openSchemaFile blames the settings whose names start with prefix.
func openSchemaFile(prefix string, name Name, path, message, importPath string) (file schemaFile, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return file, setting.Errorf(prefix+"schema_file", "%v", err)
	}
	if name == Avro {
		if file.avro, err = avro.Compile(string(text)); err != nil {
			return file, setting.Errorf(prefix+"schema_file", "%s: %v", path, err)
		}
		return file, nil
	}
	if importPath == "" {
		importPath = filepath.Dir(path)
	}
	compiled, err := protobuf.Compile(context.Background(), path, func(imported string) (string, error) {
		if imported == path {
			return string(text), nil
		}
		text, err := os.ReadFile(filepath.Join(importPath, imported))
		return string(text), err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return file, setting.Errorf(prefix+"schema_file", "%v: set import_path to the folder that its imports start from", err)
	} else if err != nil {
		return file, setting.Errorf(prefix+"schema_file", "%v", err)
	}
	if file.protobuf, err = compiled.Named(message); err != nil {
		return file, setting.Errorf(prefix+"message", "%v", err)
	}
	return file, nil
}
