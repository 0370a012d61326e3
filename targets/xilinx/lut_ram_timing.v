// Yosys has no delays for this primitive, so it is timed as the slice builds it: four LUTs of 64
// bits behind two levels of multiplexers. They share one write enable, which is one load.
module RAM256X1S (output O, input [7:0] A, input D, WCLK, WE);
    parameter [255:0] INIT = 0;
    parameter IS_WCLK_INVERTED = 0;
    wire [3:0] quarters;
    wire [1:0] halves;
    genvar n;
    for (n = 0; n < 4; n = n + 1)
        RAM64X1D quarter (
            .SPO(quarters[n]), .D(D), .WCLK(WCLK), .WE(n == 0 ? WE : 1'b0),
            .A0(A[0]), .A1(A[1]), .A2(A[2]), .A3(A[3]), .A4(A[4]), .A5(A[5])
        );
    for (n = 0; n < 2; n = n + 1)
        MUXF7 half (.O(halves[n]), .I0(quarters[2 * n]), .I1(quarters[2 * n + 1]), .S(A[6]));
    MUXF8 whole (.O(O), .I0(halves[0]), .I1(halves[1]), .S(A[7]));
endmodule
