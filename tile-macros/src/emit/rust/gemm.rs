//! Prints a `Gemm` as the struct of its arguments, with what the runtime needs to load and launch it.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use tile_core::__private::{BoxPlan, Scheme};
use tile_core::ElementType;

use super::{Library, convert, function};
use crate::emit::cuda;
use crate::parse::Header;
use crate::plan::Spec;
use crate::plan::gemm::{Candidate, Feed, Fill, GemmPlan, WeightsFeed};
use crate::plan::pack::PackPlan;
use crate::plan::preparation::Preparation;

pub(super) fn gemm(library: &Library, spec: &Spec, plan: &GemmPlan, source: &str) -> TokenStream {
    let Header { attributes, visibility, name, .. } = &super::docs::documented(spec);
    let [a, b, d] = [plan.request.a, plan.request.b, plan.request.d].map(|(element, order)| {
        let (element, order) = (library.element(element), library.order(order));
        quote!('a, #element, #order)
    });
    let (text, item) = (spec.header.text(), cuda::names::item(spec));
    let candidates = plan.candidates.iter().map(|planned| candidate(library, &item, planned));
    let epilogue = &plan.request.epilogue;
    let (fields, inputs) =
        (function::fields(library, epilogue), function::inputs(library, epilogue, &quote!(arguments)));
    let epilogue = function::function(library, epilogue);
    let preparation = preparation(library, &plan.preparation);
    let [a_view, b_view] =
        [0, 1].map(|factor| if plan.preparation.is_planar(factor) { quote!(PlanarMatrix) } else { quote!(Matrix) });
    let b = match plan.request.has_weights {
        true => {
            let [levels, element] = [ElementType::U4, plan.request.b.0].map(|element| library.element(element));
            quote!(&'a #library::weights::PackedWeights<#levels, #element>)
        }
        false => quote!(#library::#b_view<#b>),
    };
    let factors = quote!([::core::convert::From::from(arguments.a), ::core::convert::From::from(arguments.b)]);
    let (launch, scratch_bytes) = match plan.preparation {
        Preparation::Pack(..) => (
            quote!(loaded.launch_packed(stream, scratch, #factors, arguments.d, #inputs)),
            quote!(loaded.packed_bytes(#factors, &arguments.d)),
        ),
        Preparation::Gather(_) => (
            quote!(loaded.launch_weights(stream, scratch, arguments.a, arguments.b, arguments.d, #inputs)),
            quote!(loaded.gathered_bytes(arguments.a, arguments.b)),
        ),
        _ => (
            quote! {
                loaded.with_aligned(stream, scratch, arguments.a, arguments.b, |a, b| {
                    loaded.launch(stream, a, b, arguments.d, #inputs)
                })
            },
            quote!(loaded.scratch_bytes(arguments.a, arguments.b)),
        ),
    };
    quote! {
        #attributes
        #visibility struct #name<'a> {
            /// The left factor, M by K.
            pub a: #library::#a_view<#a>,
            /// The right factor, K by N.
            pub b: #b,
            /// The output, M by N.
            pub d: #library::MatrixMut<#d>,
            #fields
        }

        #[allow(dead_code)]
        impl #name<'static> {
            /// The CUDA source of every candidate kernel.
            pub const CUDA: &'static ::core::primitive::str = #source;

            /// Compiles the candidates for `device`, or takes them from the cache.
            pub fn load(device: &#library::Device) -> #library::Result<#library::Kernel<Self>> {
                #library::Kernel::load(device)
            }

            #epilogue
        }

        impl #library::__private::Declared for #name<'static> {}

        impl #library::__private::GemmSpec for #name<'static> {
            const NAME: &'static ::core::primitive::str = #text;
            const SOURCE: &'static ::core::primitive::str = Self::CUDA;
            const CANDIDATES: &'static [#library::__private::GemmCandidate] = &[#(#candidates),*];
            const PREPARATION: #library::__private::Preparation = #library::__private::Preparation::#preparation;
        }

        impl #library::KernelSpec for #name<'static> {
            type Arguments<'a> = #name<'a>;
            type Loaded = #library::__private::LoadedGemm;

            fn compile(device: &#library::Device) -> #library::Result<Self::Loaded> {
                Self::Loaded::new::<Self>(device)
            }

            fn enqueue(
                loaded: &Self::Loaded,
                stream: &#library::Stream,
                arguments: #name<'_>,
                scratch: #library::__private::Scratch<'_>,
            ) -> #library::Result<()> {
                #launch
            }

            fn scratch_bytes(loaded: &Self::Loaded, arguments: &#name<'_>) -> ::core::primitive::usize {
                #scratch_bytes
            }
        }
    }
}

/// A variant of the runtime's `Preparation`.
fn preparation(library: &Library, preparation: &Preparation) -> TokenStream {
    match preparation {
        Preparation::None => quote!(None),
        Preparation::Realign(plan) => {
            let (entry, source) = cuda::convert::realign(plan);
            let kernel = convert::copy_kernel(library, &entry, plan);
            quote!(Realign(#source, #kernel))
        }
        Preparation::Gather(plan) => {
            let (entry, source) = cuda::gather::gather(plan);
            let kernel = convert::tiled_kernel(library, &entry, plan.tile(), plan.threads(), 0);
            quote!(Gather(#source, #kernel))
        }
        Preparation::Pack(planned, kernels) => {
            let (scheme, kernels) =
                (scheme(library, *planned), kernels.iter().map(|kernel| pack(library, kernel.as_ref())));
            quote!(Pack(#scheme, [#(#kernels),*]))
        }
    }
}

fn scheme(library: &Library, scheme: Scheme) -> TokenStream {
    let Scheme { element, format, partner, summation, is_split, is_scaled, has_weights, products } = scheme;
    let variant = |value: &dyn std::fmt::Debug| format_ident!("{}", format!("{value:?}"));
    let [element, format, products] = [variant(&element), variant(&format), variant(&products)];
    let [other, other_format, summation] = [variant(&partner.0), variant(&partner.1), variant(&summation)];
    quote! {
        #library::__private::Scheme {
            element: #library::ElementType::#element,
            format: #library::__private::Format::#format,
            partner: (#library::ElementType::#other, #library::__private::Format::#other_format),
            summation: #library::__private::Summation::#summation,
            is_split: #is_split,
            is_scaled: #is_scaled,
            has_weights: #has_weights,
            products: #library::__private::Products::#products,
        }
    }
}

fn pack(library: &Library, kernel: Option<&(PackPlan, bool)>) -> TokenStream {
    let Some((plan, conjugates)) = kernel else { return quote!(::core::option::Option::None) };
    let (entry, source) = cuda::pack::pack(plan);
    let kernel = convert::tiled_kernel(library, &entry, plan.tile, plan.threads(), 0);
    quote! {
        ::core::option::Option::Some(
            #library::__private::PackKernel { source: #source, kernel: #kernel, conjugates: #conjugates }
        )
    }
}

fn candidate(library: &Library, item: &str, candidate: &Candidate) -> TokenStream {
    let (tiling, entry) = (candidate.tiling(), cuda::gemm::entry(item, candidate));
    let architectures = candidate.architectures.iter().map(|architecture| library.architecture(*architecture));
    let (tile, cluster, threads) = (tiling.threadblock, tiling.cluster, tiling.threads());
    let (shared_bytes, most_splits) = (candidate.budget.shared_bytes, candidate.choice.most_splits);
    let (a, b) = (&candidate.a, &candidate.b);
    let boxes = match (&a.feed, &b.feed) {
        (Feed::Hardware { boxes: of_a, .. }, Feed::Hardware { boxes: of_b, .. })
        | (Feed::Fed { boxes: of_a, .. }, Feed::Fed { boxes: of_b, .. }) => vec![(of_a, a), (of_b, b)],
        (
            Feed::Weights(WeightsFeed { fills: [Fill::Boxes(words), Fill::Boxes(scales)], .. }),
            Feed::Hardware { boxes, .. },
        ) => {
            vec![(words, a), (boxes, b), (scales, a)]
        }
        _ => Vec::new(),
    };
    let boxes = boxes.into_iter().map(|(BoxPlan { extent: [width, height], origins, swizzle_bytes }, operand)| {
        let bytes_per_line = origins.count() * width * operand.shared.element.bits() / 8;
        quote! {
            #library::__private::BoxShape {
                extent: [#width, #height], bytes_per_line: #bytes_per_line, swizzle_bytes: #swizzle_bytes,
            }
        }
    });
    let loads = match (tiling.is_warp_specialised(), candidate.choice.aligned) {
        (true, _) => quote!(Boxes(&[#(#boxes),*])),
        (_, true) => quote!(Vectors),
        _ => quote!(Elements),
    };
    let groups = [&candidate.a, &candidate.b].map(|operand| operand.group().unwrap_or(1));
    quote! {
        #library::__private::GemmCandidate {
            architectures: &[#(#architectures),*],
            entry: #entry,
            tile: [#(#tile),*],
            cluster: [#(#cluster),*],
            most_splits: #most_splits,
            threads: #threads,
            shared_bytes: #shared_bytes,
            loads: #library::__private::Loads::#loads,
            groups: [#(#groups),*],
        }
    }
}
