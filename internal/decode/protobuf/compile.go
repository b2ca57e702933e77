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
	"regexp"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/ast"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"github.com/bufbuild/protocompile/walk"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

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

// parse reads one file, and notes the messages that it only implies.
func (f *File) parse(path, text string) (protocompile.SearchResult, error) {
	// Confluent's Java serializer spells a map as a repeated entry with the option
	// map_entry, which the compiler takes only from a descriptor.
	spellsEntries := strings.Contains(text, "map_entry")
	faults := reporter.NewHandler(nil)
	tree, err := parser.Parse(path, strings.NewReader(asEdition2023(text)), faults)
	if err != nil {
		return protocompile.SearchResult{}, err
	}
	parsed, err := parser.ResultFromAST(tree, !spellsEntries, faults)
	if err != nil {
		return protocompile.SearchResult{}, err
	}
	file := parsed.FileDescriptorProto()
	err = errors.Join(dropIdleOptions(file), walk.DescriptorProtos(file, func(name protoreflect.FullName, element proto.Message) error {
		if message, ok := element.(*descriptorpb.DescriptorProto); ok {
			if _, isWritten := parsed.MessageNode(message).(*ast.MessageNode); !isWritten {
				f.implied[name] = true
			}
			markMapEntry(message)
		}
		return nil
	}))
	if spellsEntries {
		return protocompile.SearchResult{Proto: file}, err
	}
	return protocompile.SearchResult{ParseResult: parsed}, err
}

func markMapEntry(message *descriptorpb.DescriptorProto) {
	options := message.GetOptions().GetUninterpretedOption()
	for i, option := range options {
		if option.GetName()[0].GetNamePart() == "map_entry" && option.GetIdentifierValue() == "true" {
			message.Options.MapEntry = new(true)
			message.Options.UninterpretedOption = slices.Delete(options, i, i+1)
			return
		}
	}
}

var (
	edition2024 = regexp.MustCompile(`(\bedition\s*=\s*["'])2024`)
	// syntax2024 matches a type's visibility, and the import of a file for its options.
	syntax2024 = regexp.MustCompile(`\b(?:export|local)(\s+(?:message|enum)\s+\w+\s*\{)|\bimport\s+option\s*["'][^;\n]*;`)
)

// asEdition2023 rewrites edition 2024, which the compiler lacks, and which
// changes nothing on the wire.
func asEdition2023(text string) string {
	if !edition2024.MatchString(text) {
		return text
	}
	return syntax2024.ReplaceAllString(edition2024.ReplaceAllString(text, "${1}2023"), "$1")
}

// dropIdleOptions removes the options that cannot change how a message is read,
// so that none fails for being newer than the file that declares it.
func dropIdleOptions(file *descriptorpb.FileDescriptorProto) error {
	return protorange.Range(file.ProtoReflect(), func(path protopath.Values) error {
		value, ok := path.Index(-1).Value.Interface().(protoreflect.Message)
		if !ok {
			return nil
		}
		options, ok := value.Interface().(interface {
			GetUninterpretedOption() []*descriptorpb.UninterpretedOption
		})
		if ok && len(options.GetUninterpretedOption()) > 0 {
			kept := slices.DeleteFunc(options.GetUninterpretedOption(), isIdle)
			value.Mutable(value.Descriptor().Fields().ByName("uninterpreted_option")).List().Truncate(len(kept))
		}
		return nil
	})
}

func isIdle(option *descriptorpb.UninterpretedOption) bool {
	return slices.ContainsFunc(option.GetName(), func(part *descriptorpb.UninterpretedOption_NamePart) bool {
		name := part.GetNamePart()
		return part.GetIsExtension() || name == "enforce_naming_style" || name == "default_symbol_visibility"
	})
}
