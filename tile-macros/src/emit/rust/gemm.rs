//! Prints a `Gemm` as the struct of its arguments, with what the runtime needs to load and launch it.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use tile_core::__private::{BoxShape, Format, Scheme};
use tile_core::ElementType;

use super::{Instances, Library, convert, function, ozaki};
use crate::emit::cuda;
use crate::plan::gemm::{Candidate, Configuration, GemmPlan, GemmRequest, Promotion, Role, Rows, TileCopy, Widths};
use crate::plan::pack::PackPlan;
use crate::plan::preparation::Preparation;
use crate::plan::{Plan, Spec};

pub(super) fn gemm(instances: &Instances) -> TokenStream {
    let (library, plan) = (instances.library, plan_of(instances.first()));
    let (parameters, own, borrowed) = (instances.parameters(), instances.ty(quote!('static)), instances.ty(quote!('a)));
    let name = instances.select(|spec| spec.title().into_token_stream());
    let preparation = instances.select(|spec| {
        let variant = preparation(library, &plan_of(spec).preparation);
        quote!(#library::__private::Preparation::#variant)
    });
    let candidates = instances.select(|spec| {
        let item = cuda::names::item(spec);
        let candidates = plan_of(spec).candidates.iter().map(|planned| candidate(library, &item, planned));
        quote!(&[#(#candidates),*])
    });
    let epilogues = instances.specs.iter().map(|spec| {
        let (ty, epilogue) = (instances.type_of(spec), function::function(library, &plan_of(spec).request.epilogue));
        quote!(#[allow(dead_code)] impl #ty { #epilogue })
    });
    let operands = operands(library, &plan.request);
    let inputs = function::inputs(library, &plan.request.epilogue, &quote!(arguments));
    let (modules, ozaki) = ozaki::items(instances);
    let impls = quote! {
        #(#epilogues)*

        impl<#parameters> #library::__private::GemmSpec for #own {
            const NAME: &'static ::core::primitive::str = #name;
            const SOURCE: &'static ::core::primitive::str = Self::CUDA;
            const CANDIDATES: &'static [#library::__private::GemmCandidate] = #candidates;
            const PREPARATION: #library::__private::Preparation = #preparation;
            #ozaki
        }

        impl<#parameters> #library::KernelSpec for #own {
            type Arguments<'a> = #borrowed;
            type Loaded = #library::__private::LoadedGemm;

            fn compile(device: &#library::Device, seal: #library::__private::Seal) -> #library::Result<Self::Loaded> {
                Self::Loaded::new::<Self>(device, seal)
            }

            fn enqueue(
                loaded: &Self::Loaded,
                stream: &#library::Stream,
                arguments: Self::Arguments<'_>,
                scratch: #library::__private::Scratch<'_>,
            ) -> #library::Result<()> {
                loaded.launch(stream, scratch, #operands, arguments.d, #inputs)
            }

            fn scratch_bytes(loaded: &Self::Loaded, arguments: &Self::Arguments<'_>) -> ::core::primitive::usize {
                loaded.scratch_bytes(#operands, &arguments.d)
            }
        }
    };
    instances.declare_with(fields(instances, &plan.request), modules, impls)
}

pub(super) fn plan_of(spec: &Spec) -> &GemmPlan {
    let Plan::Gemm(plan) = &spec.plan else { unreachable!("the instances are of one kind") };
    plan
}

/// The array of A and B, from the fields of `arguments`.
fn operands(library: &Library, request: &GemmRequest) -> TokenStream {
    let [a, b] = [quote!(a), quote!(b)].map(|name| {
        let scales = format_ident!("{name}_scales");
        let scaled = request.scales.map(|_| quote!(.scaled(arguments.#scales)));
        quote!(<#library::__private::GemmOperand<'_> as ::core::convert::From<_>>::from(arguments.#name) #scaled)
    });
    match request.rows {
        Rows::Dense => quote!([#a, #b]),
        Rows::Grouped => quote!([#a.grouped(arguments.offsets), #b]),
        Rows::Gathered => quote!([#a.gathered(arguments.offsets, arguments.indices), #b]),
    }
}

fn fields(instances: &Instances, request: &GemmRequest) -> TokenStream {
    let library = instances.library;
    let [a, b, d] = [("a", request.a), ("b", request.b), ("d", request.d)].map(|(name, ty)| instances.matrix(name, ty));
    let [a_view, b_view] =
        request.planar.map(|is_planar| if is_planar { quote!(PlanarMatrix) } else { quote!(Matrix) });
    let (levels, element) = (library.element(ElementType::U4), instances.element("b", request.b.0));
    let b = match (request.has_weights, request.is_gated) {
        (true, false) => quote!(&'a #library::weights::PackedWeights<#levels, #element>),
        (true, true) => quote!(&'a #library::weights::GatedWeights<#levels, #element>),
        (false, false) => quote!(#library::#b_view<#b>),
        (false, true) => quote!([#library::Matrix<#b>; 2]),
    };
    let offsets = (request.rows != Rows::Dense).then(|| {
        quote! {
            /// The row of `d` at which the group of each batch of `b` starts, and then where the last group ends.
            pub offsets: #library::Slice<'a, ::core::primitive::i32>,
        }
    });
    let indices = (request.rows == Rows::Gathered).then(|| {
        quote! {
            /// For each row of `d`, the row of `a` that it is made from. One that `a` lacks counts as zeros.
            pub indices: #library::Slice<'a, ::core::primitive::i32>,
        }
    });
    let scales = request.scales.map(|[of_a, of_b]| {
        let [a, b] = [("a_scales", of_a), ("b_scales", of_b)]
            .map(|(name, order)| instances.matrix(name, (ElementType::F32, order)));
        quote! {
            /// The scale of each 1 by 128 block of `a`.
            pub a_scales: #library::Matrix<#a>,
            /// The scale of each 128 by 128 block of `b`.
            pub b_scales: #library::Matrix<#b>,
        }
    });
    let inputs = function::fields(instances, &request.epilogue);
    quote! {
        /// The left operand, M by K.
        pub a: #library::#a_view<#a>,
        /// The right operand, K by N.
        pub b: #b,
        /// The output, M by N.
        pub d: #library::MatrixMut<#d>,
        #offsets #indices #scales #inputs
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
    let Scheme { element, format, partner, summation, products, .. } = scheme;
    let Scheme { is_split, splits_in_registers, is_scaled, has_weights, is_gated, .. } = scheme;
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
            splits_in_registers: #splits_in_registers,
            is_scaled: #is_scaled,
            has_weights: #has_weights,
            is_gated: #is_gated,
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

/// A variant of the runtime's `Family`.
fn family(config: &Configuration) -> TokenStream {
    let (scheme, is_f64) = (config.scheme, config.scheme.format == Format::F64);
    match (config.mma.is_wgmma(), config.is_warp_specialised()) {
        (true, _) if scheme.has_weights => quote!(WeightsWgmma),
        (true, _) if matches!(config.promotion(), Promotion::AfterProducts(_)) => quote!(PromotingWgmma),
        (true, _) if scheme.splits_in_registers => quote!(SplittingWgmma),
        (true, _) => quote!(Wgmma),
        (_, true) => quote!(TmaF64),
        _ if config.role == Role::Gemv => quote!(Gemv),
        _ if !config.aligned => quote!(Unaligned),
        _ if is_f64 => quote!(MultistageF64),
        _ if scheme.splits_in_registers => quote!(MultistageSplitting),
        _ => quote!(Multistage),
    }
}

fn candidate(library: &Library, item: &str, candidate: &Candidate) -> TokenStream {
    let (config, entry) = (&candidate.config, cuda::gemm::entry(item, candidate));
    let architectures = candidate.architectures.iter().map(|architecture| library.architecture(*architecture));
    let (tile, cluster, threads) = (config.mma.threadblock, config.cluster, config.threads());
    let (shared_bytes, most_splits, is_transposed) =
        (candidate.memory.bytes(), config.most_splits, config.is_transposed);
    // The scales of packed weights come last.
    let mut tiles = candidate.a.tiles();
    tiles.splice(1..1, candidate.b.tiles());
    let boxes = tiles.into_iter().map(|(tile, copy)| {
        let shape = if let TileCopy::Tma(boxes) = copy { boxes.shape(tile.element) } else { BoxShape::default() };
        let BoxShape { extent: [width, height], bytes_per_row, swizzle_bytes } = shape;
        quote! {
            #library::__private::BoxShape {
                extent: [#width, #height], bytes_per_row: #bytes_per_row, swizzle_bytes: #swizzle_bytes,
            }
        }
    });
    let Configuration { is_persistent, slices_k, widths: Widths { min: min_width, step: width_step }, .. } = *config;
    let loads = match (config.is_warp_specialised(), config.aligned) {
        _ if config.role == Role::Gemv => quote!(Gemv),
        _ if config.role == Role::Join => {
            let (sum, tile) = (format_ident!("{}", format!("{:?}", config.sum())), candidate.accumulators.layout.shape);
            quote!(PartialSums { sum: #library::ElementType::#sum, tile: [#(#tile),*] })
        }
        (true, _) => quote!(Boxes(&[#(#boxes),*])),
        (_, true) => quote!(Vectors),
        _ => quote!(Elements),
    };
    let (scheme, multiplied_bytes) = (config.scheme, config.multiplied_bytes());
    let splits_in_registers = [scheme.splits_in_registers && !scheme.is_split, scheme.splits_in_registers];
    let (stages, is_fallback) = (config.stages, config.is_fallback());
    let (family, [input_bits, exposed_bits]) = (family(config), candidate.epilogue.traffic());
    let groups = [&candidate.a, &candidate.b].map(|operand| operand.group.unwrap_or(1));
    quote! {
        #library::__private::GemmCandidate {
            architectures: &[#(#architectures),*],
            entry: #entry,
            is_transposed: #is_transposed,
            splits_in_registers: [#(#splits_in_registers),*],
            family: #library::__private::Family::#family,
            multiplied_bytes: #multiplied_bytes,
            input_bits: #input_bits,
            exposed_bits: #exposed_bits,
            tile: [#(#tile),*],
            min_width: #min_width,
            width_step: #width_step,
            cluster: [#(#cluster),*],
            stages: #stages,
            most_splits: #most_splits,
            is_persistent: #is_persistent,
            slices_k: #slices_k,
            threads: #threads,
            shared_bytes: #shared_bytes,
            loads: #library::__private::Loads::#loads,
            is_fallback: #is_fallback,
            groups: [#(#groups),*],
        }
    }
}
