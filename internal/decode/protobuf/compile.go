// Package protobuf reads Protocol Buffers messages as values, given their schema.
//
// It goes from the wire straight to values with protowire: building a dynamic
// message first would cost several times as much.
package protobuf

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/record"
)

// A File is a compiled .proto file. Goroutines may share it.
type File struct {
	descriptor protoreflect.FileDescriptor
	messages   map[protoreflect.FullName]*Message
	// implied has the messages that a map or a group declares.
	implied map[protoreflect.FullName]bool
}

// A Source returns the text of the .proto file at an import path, or an error
// that matches [fs.ErrNotExist].
type Source func(path string) (string, error)

// Compile compiles the file at path with its imports. Google's and Confluent's
// common files need not be in source.
func Compile(ctx context.Context, path string, source Source) (*File, error) {
	f := &File{messages: map[protoreflect.FullName]*Message{}, implied: map[protoreflect.FullName]bool{}}
	compiler := protocompile.Compiler{
		MaxParallelism: 1,
		Resolver: protocompile.WithStandardImports(protocompile.ResolverFunc(func(path string) (protocompile.SearchResult, error) {
			text, err := source(path)
			if errors.Is(err, fs.ErrNotExist) {
				if common, found := commonFile(path); found {
					return common, nil
				}
			}
			if err != nil {
				return protocompile.SearchResult{}, err
			}
			return f.parse(path, text)
		})),
	}
	compiled, err := compiler.Compile(ctx, path)
	if err != nil {
		return nil, err
	}
	f.descriptor = compiled[0]
	f.addFile(f.descriptor)
	// A file that only passes on another stands for it.
	for f.descriptor.Messages().Len() == 0 && len(publicImports(f.descriptor)) == 1 {
		f.descriptor = publicImports(f.descriptor)[0]
	}
	return f, nil
}

func publicImports(file protoreflect.FileDescriptor) (files []protoreflect.FileDescriptor) {
	for i := range file.Imports().Len() {
		if imported := file.Imports().Get(i); imported.IsPublic {
			files = append(files, imported.FileDescriptor)
		}
	}
	return files
}

func (f *File) addFile(file protoreflect.FileDescriptor) {
	f.addAll(file.Messages())
	for _, imported := range publicImports(file) {
		f.addFile(imported)
	}
}

func (f *File) addAll(descriptors protoreflect.MessageDescriptors) {
	for i := range descriptors.Len() {
		f.message(descriptors.Get(i))
		f.addAll(descriptors.Get(i).Messages())
	}
}

// Named returns the message of this name, with or without its package. An empty
// name stands for the file's only message.
func (f *File) Named(name string) (*Message, error) {
	top := f.descriptor.Messages()
	if name == "" && top.Len() == 1 {
		return f.messages[top.Get(0).FullName()], nil
	}
	for _, full := range []string{string(f.descriptor.Package()) + "." + name, strings.TrimPrefix(name, ".")} {
		if message, found := f.messages[protoreflect.FullName(full)]; found {
			return message, nil
		}
	}
	if top.Len() == 0 {
		return nil, fmt.Errorf("%s has no message of its own: name one that it imports, with its package", f.descriptor.Path())
	}
	names := make([]string, top.Len())
	for i := range names {
		names[i] = string(top.Get(i).Name())
	}
	return nil, fmt.Errorf("must name one of the messages of %s: %s%s", f.descriptor.Path(), strings.Join(names, ", "),
		setting.Suggest(name, names))
}

// At returns the message that indexes lead to: first among the file's messages,
// then among the nested ones. Its error is a [record.Reject].
//
// Confluent counts the messages that are written in the text. Its Go client also
// counts those that maps imply; if that leads to another, it is the alternative.
func (f *File) At(indexes []int) (message, alternative *Message, err error) {
	written, declared := f.follow(indexes, f.implied), f.follow(indexes, nil)
	switch {
	case written == nil && declared == nil:
		return nil, nil, record.Rejectf(code,
			"the message indexes %v lead to no message of the schema: check the producer's serializer", indexes)
	case written == nil || written == declared:
		return declared, nil, nil
	}
	return written, declared, nil
}

func (f *File) follow(indexes []int, uncounted map[protoreflect.FullName]bool) *Message {
	var found protoreflect.MessageDescriptor
	among := f.descriptor.Messages()
	for _, index := range indexes {
		if found = nth(among, index, uncounted); found == nil || found.IsMapEntry() {
			return nil
		}
		among = found.Messages()
	}
	return f.messages[found.FullName()]
}

func nth(among protoreflect.MessageDescriptors, n int, uncounted map[protoreflect.FullName]bool) protoreflect.MessageDescriptor {
	for i := range among.Len() {
		if uncounted[among.Get(i).FullName()] {
			continue
		}
		if n == 0 {
			return among.Get(i)
		}
		n--
	}
	return nil
}
